#include "compiler/schedule/prefetch.hpp"

#include <numeric>

#include "compiler/cost/program_time.hpp"

namespace tilesim::compiler {
namespace {

using tiles::DmaStart;
using tiles::Program;
using tiles::VariableId;

/// A store has had time to finish after this many further codelets, unless main memory is the limit anyway.
/// Assumed.
constexpr int kCodeletsBehindStore = 2;
/// This keeps the pass linear in a program whose every load would fit at once.
constexpr int kMostStepsAhead = 1024;
/// Loads take their addresses greedily, so an early one may shut out a later one that gains more. While the
/// tiles wait for this share of the time, loads are held back in further ways. All assumed.
constexpr double kLeastShareWaiting = 0.01;
struct Restraint {
  double share_of_tcm;
  bool is_just_in_time;
};
constexpr std::array<Restraint, 3> kRestraints{{{1, false}, {1, true}, {0.9, true}}};
/// Just in time is this many times what the transfers take.
constexpr double kLead = 1.25;

bool meet(const std::vector<VariableId>& some, const std::vector<VariableId>& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

/// For each transfer, the latest step at which it may start, so that it and all later ones land in time.
std::vector<int> latest_starts(const tiles::LoadedProgram& loaded, const tiles::Target& target) {
  const std::vector<Index> runs = count_runs(loaded.program);
  const std::vector<tiles::StepPrice>& prices = loaded.pricing.steps;
  std::vector<double> times{0};
  for (std::size_t step = 0; step < runs.size(); ++step)
    times.push_back(times.back() + static_cast<double>(runs[step] * step_cycles(prices[step], target)));
  std::vector<int> starts(runs.size());
  double start = times.back();
  for (std::size_t step = runs.size(); step-- > 0;) {
    if (prices[step].bus_bytes == 0) continue;
    const double cycles = static_cast<double>(target.dma.setup) + dma_cycles(target, prices[step]);
    start = std::min(start, times[step]) - kLead * cycles * static_cast<double>(runs[step]);
    starts[step] = static_cast<int>(std::ranges::upper_bound(times, start) - times.begin()) - 1;
  }
  return starts;
}

class Reorderer {
 public:
  /// No load moves further than to its entry of `early_enough`.
  Reorderer(const Program& program, memory::Packing& packing, Bytes limit, std::vector<int> early_enough)
      : program_(program),
        packing_(packing),
        limit_(limit),
        early_enough_(std::move(early_enough)),
        other_end_(program.steps.size(), -1) {
    std::vector<int> open;
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      accesses_.push_back(accesses_of(program_, step));
      for (auto* variables : {&accesses_.back().reads, &accesses_.back().writes}) to_holders(*variables);
      positions_.push_back({step, 0, 0});
      if (is<tiles::LoopBegin>(step)) open.push_back(step);
      if (!is<tiles::LoopEnd>(step)) continue;
      other_end_[other_end_[open.back()] = step] = open.back();
      open.pop_back();
    }
  }

  /// For each place in the new order, the old step.
  std::vector<int> order() {
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      // A loop of strips has timed its own transfers.
      if (is<tiles::LoopBegin>(step) && prefetch_point(step) >= 0) {
        step = other_end_[step];
      } else if (is_load(step)) {
        step = start_earlier(step);
      } else if (is_wait_for_store(step)) {
        wait_later(step);
      }
    }
    std::vector<int> order(positions_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int step) { return positions_[step]; });
    return order;
  }

 private:
  /// Just before an old step come the waits that were moved there, then the loads, then the step itself.
  enum Rank { kMovedWait = -2, kMovedLoad = -1 };

  template <typename Action>
  bool is(int step) const {
    return std::holds_alternative<Action>(program_.steps[step].action);
  }

  bool is_load(int step) const {
    const auto* dma = std::get_if<DmaStart>(&program_.steps[step].action);
    return dma != nullptr && program_.variables[dma->transfers[0].destination].space == memory::Space::Tcm;
  }

  bool is_store(int step) const { return is<DmaStart>(step) && !is_load(step); }

  bool is_wait_for_store(int step) const {
    const auto* wait = std::get_if<tiles::Wait>(&program_.steps[step].action);
    return wait != nullptr && is_store(wait->step);
  }

  /// No step is moved out of a repeat, and within one turn a family is one variable.
  void to_holders(std::vector<VariableId>& variables) const {
    for (const VariableId id : std::exchange(variables, {})) {
      const std::span<const VariableId> holders = holders_of(program_, id);
      const bool is_far = program_.variables[id].space != memory::Space::Tcm;
      variables.insert(variables.end(), holders.begin(), is_far ? holders.begin() + 1 : holders.end());
    }
  }

  /// The place in a loop of strips to which later loads may move; -1 for another loop.
  int prefetch_point(int begin) const {
    for (int step = begin + 1; step < other_end_[begin] && !is<tiles::LoopBegin>(step); ++step) {
      const auto* section = std::get_if<tiles::Stagger>(&program_.steps[step].action);
      if (section != nullptr && section->takes_prefetches) return step + 1;
    }
    return -1;
  }

  bool is_repeat(int begin) const {
    return !std::get<tiles::LoopBegin>(program_.steps[begin].action).layers.empty();
  }

  bool conflicts(int moved, int first, int last) const {
    const tiles::Accesses& own = accesses_[moved];
    for (int step = first; step <= last; ++step) {
      const tiles::Accesses& other = accesses_[step];
      // Stores to one variable land in order.
      const bool both_store = is_wait_for_store(moved) && (is_wait_for_store(step) || is_store(step));
      if (meet(other.writes, own.reads) || meet(other.reads, own.writes) ||
          (!both_store && meet(other.writes, own.writes)))
        return true;
    }
    return false;
  }

  /// A place to which a load may move, and the step from which its buffer is then held.
  struct Stop {
    int place = 0;
    int held_from = 0;
  };

  /// Latest first.
  std::vector<Stop> stops_before(int load) const {
    int earliest = std::max(earliest_load_, load - kMostStepsAhead);
    // A store that it reads may have been given longer.
    for (const VariableId source : accesses_[load].reads) {
      if (const auto stored = stored_by_.find(source); stored != stored_by_.end())
        earliest = std::max(earliest, stored->second);
    }
    std::vector<Stop> stops{{load, load}};
    for (int step = load - 1; step >= earliest && !is<tiles::LoopBegin>(step) && !is<tiles::Stagger>(step);) {
      const int first = is<tiles::LoopEnd>(step) ? other_end_[step] : step;
      if (conflicts(load, first, step) || (first < step && is_repeat(first))) break;
      bool loop_loads = false;
      for (int inner = first + 1; inner < step; ++inner) loop_loads = loop_loads || is_load(inner);
      // Loads land in order, so this one must not hold up the loop's own.
      if (loop_loads || first < earliest) {
        if (const int point = prefetch_point(first); point >= earliest) stops.push_back({point, first});
        break;
      }
      stops.push_back({first, first});
      if (first <= early_enough_[load]) break;
      step = first - 1;
    }
    return stops;
  }

  bool hold(const std::vector<VariableId>& variables, int step) {
    return std::ranges::all_of(variables,
                               [&](VariableId id) { return packing_.prolong(id, step, step, limit_); });
  }

  /// Moves the loads that start together at `first`, and returns the last of them.
  int start_earlier(int first) {
    std::vector<std::pair<int, int>> loads;
    for (int load = first; load < std::ssize(program_.steps) && is_load(load); ++load)
      loads.emplace_back(stops_before(load).back().place, load);
    const int last = loads.back().second;
    // They are needed at once, so a weight need not wait behind the result of the step before.
    std::ranges::sort(loads);
    for (const auto& [unused, load] : loads) {
      const std::vector<Stop> stops = stops_before(load);
      const auto has_room = [&, load = load](const Stop& stop) {
        return hold(accesses_[load].writes, stop.held_from);
      };
      const Stop stop =
          has_room(stops.back()) ? stops.back() : *(std::ranges::partition_point(stops, has_room) - 1);
      earliest_load_ = std::min(stop.place, first);
      positions_[load] = {stop.place, kMovedLoad, moved_++};
    }
    return last;
  }

  void wait_later(int wait) {
    const tiles::Accesses& own = accesses_[wait];
    int place = wait + 1;
    for (int codelets = 0; place < std::ssize(program_.steps) && codelets < kCodeletsBehindStore &&
                           !is<tiles::LoopEnd>(place) && !is<tiles::Stagger>(place);) {
      const int last = is<tiles::LoopBegin>(place) ? other_end_[place] : place;
      if ((place < last && is_repeat(place)) || conflicts(wait, place, last) || !hold(own.reads, last)) break;
      codelets += place < last ? kCodeletsBehindStore : is<tiles::ComputeSet>(place) ? 1 : 0;
      place = last + 1;
    }
    positions_[wait] = {place, kMovedWait, 0};
    int& stored = stored_by_[own.writes.front()];
    stored = std::max(stored, place);
  }

  const Program& program_;
  memory::Packing& packing_;
  Bytes limit_;
  std::vector<int> early_enough_;
  std::vector<int> other_end_;  ///< For each edge of a loop.
  std::vector<tiles::Accesses> accesses_;
  std::vector<std::tuple<int, int, int>> positions_;
  std::map<VariableId, int> stored_by_;
  int earliest_load_ = 0;  ///< Loads keep their order, so that none delays one that is needed sooner.
  int moved_ = 0;
};

std::vector<int> inverse(const std::vector<int>& order) {
  std::vector<int> place_of(order.size());
  for (int place = 0; place < std::ssize(order); ++place) place_of[order[place]] = place;
  return place_of;
}

void reorder(tiles::LoadedProgram& loaded, const std::vector<int>& order) {
  const std::vector<int> place_of = inverse(order);
  std::vector<tiles::Step> steps = std::exchange(loaded.program.steps, {});
  const std::vector<tiles::StepPrice> prices = std::exchange(loaded.pricing.steps, {});
  loaded.program.steps.reserve(order.size());
  for (const int step : order) {
    if (auto* wait = std::get_if<tiles::Wait>(&steps[step].action)) wait->step = place_of[wait->step];
    loaded.program.steps.push_back(std::move(steps[step]));
    loaded.pricing.steps.push_back(prices[step]);
  }
}

}  // namespace

void overlap_transfers(tiles::LoadedProgram& loaded, const tiles::Target& target, bool keep_addresses) {
  const std::optional<memory::Packing> tight = pack(loaded.program, loaded.allocation, target);
  if (!tight || tight->top() > target.tcm.size) return;
  const double least = least_cycles(loaded.program, loaded.pricing, target);
  double fewest = std::numeric_limits<double>::infinity();
  std::vector<int> best_order;
  memory::Packing best_packing = *tight;
  for (const auto [share_of_tcm, is_just_in_time] : kRestraints) {
    const auto room = static_cast<Bytes>(share_of_tcm * static_cast<double>(target.tcm.size));
    if (room < tight->top()) break;
    memory::Packing packing = *tight;
    std::vector<int> order = Reorderer(loaded.program, packing, room,
                                       is_just_in_time ? latest_starts(loaded, target)
                                                       : std::vector<int>(loaded.program.steps.size()))
                                 .order();
    reorder(loaded, order);
    const double cycles = program_cycles(loaded.program, loaded.pricing, target);
    reorder(loaded, inverse(order));
    const bool is_cramped = 2 * packing.top() > room;
    if (cycles < fewest)
      std::tie(fewest, best_order, best_packing) = std::tuple(cycles, std::move(order), std::move(packing));
    if (!is_cramped || fewest * (1 - kLeastShareWaiting) < least) break;
  }
  reorder(loaded, best_order);
  loaded.allocation = allocate(loaded.program, loaded.pricing.tiles, target, keep_addresses, best_packing);
}

}  // namespace tilesim::compiler
