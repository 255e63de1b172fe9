#include "tiles/overlap.hpp"

#include <numeric>
#include <set>

#include "tiles/liveness.hpp"

namespace tilesim::tiles {
namespace {

/// A collective passes no more of its queue than one layer has weights, or than fill this share of main
/// memory.
constexpr int kMostPassed = 8;
constexpr Bytes kSharesOfMemory = 16;

/// Of a step that starts the link engine, or waits for it.
const EngineWork* work_of(const Program& program, int step) {
  if (const auto* wait = std::get_if<Wait>(&program.steps[step].action)) step = wait->step;
  const auto* links = std::get_if<LinkStart>(&program.steps[step].action);
  return links != nullptr && links->engine ? &*links->engine : nullptr;
}

Bytes bytes_in_use(const Program& program, const EngineWork& work) {
  return cell_bytes(program.variables[work.matrix]).front();
}

class Mover {
 public:
  Mover(const Program& program, int step, Bytes room)
      : program_(program),
        step_(step),
        work_(*work_of(program, step)),
        room_(room - bytes_in_use(program, work_)) {
    const Accesses own = accesses_of(program, step);
    for (const VariableId& id : own.reads)
      std::ranges::copy(holders_of(program, id), inserter(read_, read_.end()));
    for (const VariableId& id : own.writes)
      std::ranges::copy(holders_of(program, id), inserter(written_, written_.end()));
  }

  /// The farthest step in that direction that it can pass, or else its own.
  int reach(int direction) {
    const auto on_tiles = [&](VariableId id) { return program_.variables[id].space == memory::Space::Tcm; };
    if (std::ranges::any_of(read_, on_tiles) || std::ranges::any_of(written_, on_tiles)) return step_;
    int farthest = step_;
    int depth = 0;
    for (int step = step_ + direction; step >= 0 && step < std::ssize(program_.steps); step += direction) {
      const auto& action = program_.steps[step].action;
      if (std::holds_alternative<LoopBegin>(action)) depth += direction;
      if (std::holds_alternative<LoopEnd>(action)) depth -= direction;
      if (depth < 0 || (depth == 0 && std::holds_alternative<Stagger>(action)) || !passes(step)) break;
      if (depth == 0) farthest = step;
    }
    return farthest;
  }

 private:
  bool touches(const std::vector<VariableId>& ids, const std::set<VariableId>& own) const {
    return std::ranges::any_of(ids, [&](const VariableId& id) {
      return program_.variables[id].space == memory::Space::Main &&
             std::ranges::any_of(holders_of(program_, id),
                                 [&](VariableId holder) { return own.contains(holder); });
    });
  }

  bool passes(int step) {
    const EngineWork* other = work_of(program_, step);
    // A start counts the waits that it passes, and a wait the starts.
    if (other != nullptr && other->queue == work_.queue &&
        program_.steps[step].action.index() != program_.steps[step_].action.index()) {
      room_ -= bytes_in_use(program_, *other);
      if (++passed_ > kMostPassed || (room_ < 0 && passed_ > 1)) return false;
    }
    const Accesses accesses = accesses_of(program_, step);
    return !touches(accesses.writes, read_) && !touches(accesses.writes, written_) &&
           !touches(accesses.reads, written_);
  }

  const Program& program_;
  int step_;
  const EngineWork& work_;
  Bytes room_;
  int passed_ = 0;
  std::set<VariableId> read_;
  std::set<VariableId> written_;
};

/// Moves the starts up, or the waits down.
void move_steps(Program& program, Bytes room, int direction) {
  const int count = static_cast<int>(program.steps.size());
  std::vector<int> places(count);  // Twice a step's number, so that others fit between.
  std::map<int, int> last_starts;
  bool moves = false;
  for (int step = 0; step < count; ++step) {
    places[step] = 2 * step;
    const EngineWork* work = work_of(program, step);
    if (work == nullptr || std::holds_alternative<Wait>(program.steps[step].action) != (direction > 0))
      continue;
    if (work->may_overlap) places[step] = 2 * Mover(program, step, room).reach(direction) + direction;
    if (direction < 0) {
      int& last = last_starts.try_emplace(work->queue, -1).first->second;
      places[step] = last = std::max(last, places[step]);
    }
    moves = moves || std::abs(places[step] - 2 * step) > 1;
  }
  if (!moves) return;
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int step) { return places[step]; });
  for (int place = 0; place < count; ++place) places[order[place]] = place;
  std::vector<Step> steps;
  steps.reserve(count);
  for (const int step : order) {
    if (auto* wait = std::get_if<Wait>(&steps.emplace_back(std::move(program.steps[step])).action))
      wait->step = places[wait->step];
  }
  program.steps = std::move(steps);
}

}  // namespace

void overlap_collectives(Program& program, const Target& target) {
  if (program.collectives.empty()) return;
  for (const int direction : {-1, 1}) move_steps(program, target.main.size / kSharesOfMemory, direction);
}

}  // namespace tilesim::tiles
