#include "compiler/cost/probe.hpp"

#include <cmath>
#include <numeric>

#include "compiler/cost/loop_time.hpp"
#include "compiler/lowering/strip_code.hpp"
#include "kernels/layout/conversion.hpp"

namespace tilesim::compiler {
namespace {

using memory::Space;
using Place = Holding::Place;

/// An op may lie in loops, and read their counters. The innermost of these stands for the loop of strips.
constexpr int kEnclosingLoops = 3;
/// Of more strips than this, a mask's share is taken from a sample.
constexpr Index kMostStripsSampled = 512;

/// A group in a program of its own, over stand-ins for its operands.
class Bench {
 public:
  Bench(const Problem& problem, const Group& group, const Holding& holding)
      : target_(problem.job.target), lowering_(problem.job), builder_(lowering_.builder()) {
    for (int depth = 0; depth < kEnclosingLoops; ++depth) builder_.begin_loop(1);
    for (int task = group.first; task <= group.last; ++task) add_inputs(problem, task, holding);
    lowering_.begin_node(problem.task(group.last).node);
    const Task& last = problem.task(group.last);
    for (std::size_t output = 0; output < last.results.size(); ++output) {
      const TensorType& type = problem.kind(group.last).outputs[output];
      const memory::Layout layout = problem.layout_of(problem.graph.buffers[last.results[output]]);
      std::vector<VariableId>& homes = operands_.homes.emplace_back();
      if (type.shape.product() == 0) continue;
      if (holding.results[output].held && !group.cut.is_whole())
        homes.push_back(add_on_tiles(builder_, "", type, layout));
      if (!holding.results[output].stored) continue;
      homes.push_back(builder_.add_in_main_memory("", type, {}));
      builder_.program().variables.back().layout = layout;
    }
    first_own_ = static_cast<VariableId>(builder_.program().variables.size());
  }

  GraphLowering& lowering() { return lowering_; }
  const GroupOperands& operands() const { return operands_; }
  tiles::Program& program() { return builder_.program(); }
  int steps() { return static_cast<int>(program().steps.size()); }
  Bytes bytes_of(VariableId id) const { return fullest_cell(builder_.variable(id), target_); }
  /// Stand-ins come first, in the order of the operands.
  int operand_of(VariableId id) const { return id < operand_count_ ? id : -1; }

  struct Cycles {
    double work = 0;
    double dma = 0;
  };

  Cycles price(int step) {
    const tiles::StepPrice price = price_step(program(), step, target_);
    return {static_cast<double>(step_cycles(price, target_)),
            price.bus_bytes > 0 ? dma_cycles(target_, price) : 0};
  }

  Cycles price(const tiles::Step& step) {
    program().steps.push_back(step);
    const Cycles cycles = price(steps() - 1);
    program().steps.pop_back();
    return cycles;
  }

  /// The most that the group's own variables take at once, apart from those in `others`.
  Bytes peak_bytes(const std::vector<VariableId>& others) {
    std::vector<tiles::Lifetime> lifetimes = find_lifetimes(closed());
    program().steps.resize(steps() - kEnclosingLoops);
    for (const VariableId id : others) lifetimes[id] = {};
    std::vector<Bytes> change(steps() + kEnclosingLoops + 1);
    for (VariableId id = first_own_; id < std::ssize(lifetimes); ++id) {
      if (!lifetimes[id].is_used() || builder_.variable(id).space != Space::Tcm) continue;
      change[lifetimes[id].first] += bytes_of(id);
      change[lifetimes[id].last + 1] -= bytes_of(id);
    }
    std::partial_sum(change.begin(), change.end(), change.begin());
    return std::ranges::max(change);
  }

 private:
  const tiles::Program& closed() {
    program().steps.insert(program().steps.end(), kEnclosingLoops, {tiles::LoopEnd{}});
    return program();
  }

  void add_inputs(const Problem& problem, int task, const Holding& holding) {
    const VariableId first = operand_count_;
    for (const int number : problem.task(task).operands) {
      const Buffer& buffer = problem.graph.buffers[number];
      const TensorType type = buffer.type.shape.product() == 0 ? TensorType{} : buffer.type;
      const Place place = holding.operands[operand_count_++];
      if (place == Place::Held) add_on_tiles(builder_, "", type, problem.layout_of(buffer));
      if (place == Place::Pinned) builder_.add_source("", type, {}, true);
      if (place == Place::Main) builder_.add_in_main_memory("", type, {});
      program().variables.back().layout = problem.layout_of(buffer);
    }
    Values& inputs = operands_.inputs.emplace_back();
    for (const Value& view : problem.kind(task).views) {
      std::vector<Piece> pieces = view.pieces();
      for (Piece& piece : pieces) piece.variable += first;
      inputs.emplace_back(view.type(), std::move(pieces), view.fill());
    }
  }

  const tiles::Target& target_;
  GraphLowering lowering_;
  ProgramBuilder& builder_;
  GroupOperands operands_;
  int operand_count_ = 0;
  VariableId first_own_ = 0;
};

/// The shares of the strips that a mask leaves in part, and whole.
std::pair<double, double> shares_left(const Strips& strips) {
  const Index count = strips.counts().product();
  const Index samples = std::min(count, kMostStripsSampled);
  // Multiples of irrational numbers cover all axes evenly, and fall in step with no diagonal.
  constexpr std::array kSteps{0.7548776662, 0.5698402910, 0.4142135624, 0.7320508076, 0.2360679775};
  std::array<double, 3> shares{};
  for (Index sample = 0; sample < samples; ++sample) {
    Dims position = strips.position_of(sample);
    for (int level = 0; samples < count && level < strips.order().size(); ++level) {
      const Index axis = strips.order()[strips.order().size() - 1 - level];
      const double share = std::fmod(0.5 + static_cast<double>(sample) * kSteps[level % kSteps.size()], 1.0);
      position[axis] = static_cast<Index>(share * static_cast<double>(strips.counts()[axis]));
    }
    shares[static_cast<std::size_t>(strips.coverage(position))] += 1 / static_cast<double>(samples);
  }
  return {shares[static_cast<std::size_t>(Coverage::Some)], shares[static_cast<std::size_t>(Coverage::All)]};
}

class StripProbe {
 public:
  StripProbe(const Problem& problem, const Group& group, const Holding& holding, const Strips& strips)
      : problem_(problem),
        group_(group),
        strips_(strips),
        bench_(problem, group, holding),
        position_(Dims::filled(strips.counts().size(), 0)),
        profile_{strips.counts()} {
    for (const Index axis : strips.order()) {
      // The second block has all its halos.
      if (strips.counts()[axis] > 2) position_[axis] = 1;
      if (strips.is_reduction(axis)) profile_.reductions.push_back(axis);
    }
  }

  LoopProfile measure() {
    const bool is_masked = problem_.kind(group_.last).space->coverage != nullptr;
    const auto [some, all] = is_masked ? shares_left(strips_) : std::pair(0.0, 1.0);
    const auto strips = static_cast<double>(strips_.counts().product());
    const double sums = strips / static_cast<double>(strips_.strips_per_sum());
    const double turns = std::max(sums, (some + all) * strips);
    profile_.active = turns / strips;
    const Coverage usual = all > 0 ? Coverage::All : Coverage::Some;
    const Coverage last = some > 0 ? Coverage::Some : usual;
    double work_of_last = 0;
    if (strips_.strips_per_sum() == 1) {
      work_of_last = add_case({position_, last}, turns);
    } else {
      const double long_sums = std::min(sums, turns - sums);
      add_case({position_, usual, false, false}, long_sums);
      if (turns > 2 * sums) add_case({position_, usual, true, false}, turns - 2 * sums);
      work_of_last = add_case({position_, last, true, true}, sums);
    }
    Bytes carried = 0;
    for (const Value& sum : sums_) carried += bench_.bytes_of(sum.sole_piece()->variable);
    const double share = filled_share(strips_.order(), sensitivity(last, work_of_last));
    profile_.work *= share;
    profile_.bytes += carried;
    return std::move(profile_);
  }

 private:
  /// The last block along an axis may be smaller than the one that was priced.
  double filled_share(const Dims& axes, double sensitivity = 1) const {
    double share = 1;
    for (const Index axis : axes) {
      const auto count = static_cast<double>(strips_.counts()[axis]);
      share *= (count - 1 + std::pow(last_share(axis), sensitivity)) / count;
    }
    return share;
  }

  double last_share(Index axis) const {
    const Index block = group_.cut.blocks[axis];
    const Index rest = (problem_.kind(group_.last).space->axes[axis].extent - 1) % block + 1;
    return static_cast<double>(rest) / static_cast<double>(block);
  }

  /// The power of a block's size with which its work grows: 0 if all is overhead or padding. The block that
  /// is last along every axis tells.
  double sensitivity(Coverage coverage, double typical_work) {
    constexpr double kNearlyFull = 0.98;
    if (filled_share(strips_.order()) > kNearlyFull || typical_work <= 0) return 1;
    Dims corner = position_;
    double share = 1;
    for (const Index axis : strips_.order()) {
      if (last_share(axis) < 1) corner[axis] = strips_.counts()[axis] - 1;
      share *= last_share(axis);
    }
    sums_.clear();
    if (strips_.strips_per_sum() > 1) add_case({corner, coverage, false, false}, 0);
    const double work = add_case({corner, coverage, strips_.strips_per_sum() > 1}, 0);
    return std::clamp(std::log(std::max(1.0, work) / typical_work) / std::log(share), 0.0, 1.0);
  }

  /// Returns the work of one such strip.
  double add_case(const Strip& strip, double turns) {
    bench_.lowering().builder().next_tile() = 0;
    StripCode code =
        lower_strip(problem_, group_, strips_, strip, bench_.operands(), sums_, bench_.lowering());
    std::vector<VariableId> pooled = code.sums;
    for (const Value& sum : sums_) pooled.push_back(sum.sole_piece()->variable);
    for (const Passage& passage : code.passages) {
      pooled.push_back(passage.variable);
      add_stream(passage);
    }
    append_body(bench_.program(), std::move(code.body));
    const std::vector<Index> runs = count_runs(bench_.program());
    double cycles = 0;
    for (int step = kEnclosingLoops; step < bench_.steps(); ++step) {
      // What stays in the body is waited for at once.
      const auto [work, dma] = bench_.price(step);
      const double setup = dma > 0 ? static_cast<double>(problem_.job.target.dma.setup) : 0;
      cycles += (work + dma + setup) * static_cast<double>(runs[step]);
    }
    profile_.work += cycles * turns;
    profile_.bytes = std::max(profile_.bytes, bench_.peak_bytes(pooled));
    bench_.program().steps.resize(kEnclosingLoops);
    return cycles;
  }

  void add_stream(const Passage& passage) {
    if (std::ranges::count(keys_, passage.key()) > 0) return;
    keys_.push_back(passage.key());
    LoopProfile::Stream stream{bench_.operand_of(passage.far),   {}, 0, 0, 0,
                               bench_.bytes_of(passage.variable)};
    constexpr int kDepth = kEnclosingLoops - 1;
    Dims moves_along;
    for (const Index axis : strips_.order()) {
      const Index last = (strips_.counts()[axis] - 1) * strips_.stride(axis);
      const bool moves = passage.store ? !strips_.is_reduction(axis)
                                       : passage.place_at(kDepth, last) != passage.place_at(kDepth, 0);
      if (moves) moves_along.push_back(axis);
      if (moves || (passage.is_rewritten && !passage.store)) stream.axes.push_back(axis);
    }
    if (passage.fetch) {
      const auto [work, dma] = bench_.price(*passage.fetch);
      stream.load_cycles = dma * filled_share(moves_along);
      stream.copy_cycles = work;
    }
    if (passage.store) stream.store_cycles = bench_.price(*passage.store).dma * filled_share(moves_along);
    profile_.streams.push_back(stream);
  }

  const Problem& problem_;
  const Group& group_;
  const Strips& strips_;
  Bench bench_;
  Dims position_;
  Values sums_;
  std::vector<decltype(Passage().key())> keys_;
  LoopProfile profile_;
};

}  // namespace

Holding Holding::on_tiles(const Problem& problem, int task) {
  Holding holding{{}, std::vector<Result>(problem.task(task).results.size(), {true, false})};
  for (const int buffer : problem.task(task).operands)
    holding.operands.push_back(problem.graph.buffers[buffer].producer < 0 ? Place::Pinned : Place::Held);
  return holding;
}

Holding Holding::of(const Problem& problem, const Residency& residency, int first, int last) {
  const TaskGraph& graph = problem.graph;
  Holding holding;
  for (int task = first; task <= last; ++task) {
    for (const int buffer : problem.task(task).operands) {
      const bool is_pinned = residency.pinned[buffer] && graph.buffers[buffer].producer < 0;
      holding.operands.push_back(is_pinned                                 ? Place::Pinned
                                 : is_held(graph, residency, buffer, task) ? Place::Held
                                                                           : Place::Main);
    }
  }
  for (const int buffer : problem.task(last).results)
    holding.results.push_back(
        {is_held(graph, residency, buffer, last), needs_main_memory(graph, residency, buffer)});
  return holding;
}

double GroupCost::edge_cycles(const tiles::Target& target) const {
  const auto setup = static_cast<double>(target.dma.setup);
  double cycles =
      (first_loads.empty() ? 0 : setup) + (last_stores.cycles > 0 ? setup + last_stores.cycles : 0);
  for (const EdgeTransfer& load : first_loads) cycles += load.cycles;
  return cycles;
}

Option probe_whole(const Problem& problem, const Group& group, const Holding& holding) {
  // What has no result, such as a loop's edge or a send, makes sense only within its program, and needs no
  // room.
  const Kind& kind = problem.kind(group.last);
  if (kind.outputs.empty() || kind.op->is_view()) return {group};
  Bench bench(problem, group, holding);
  ProgramBuilder& builder = bench.lowering().builder();
  const Values results = lower_whole(problem, group, bench.operands().inputs[0], bench.lowering());
  const int first_store = bench.steps();
  std::vector<VariableId> held;
  GroupCost cost;
  for (std::size_t output = 0; output < results.size(); ++output) {
    const Value& result = results[output];
    const std::vector<VariableId>& homes = bench.operands().homes[output];
    if (!homes.empty() && lies_in(builder, result, Space::Tcm))
      builder.write(result, homes[0], Dims::filled(result.shape().size(), 0));
    for (const Piece& piece : result.pieces()) {
      if (holding.results[output].held) held.push_back(piece.variable);
      if (!holding.results[output].held && lies_in(builder, result, Space::Tcm))
        cost.last_stores.bytes += bench.bytes_of(piece.variable);
    }
  }
  const std::vector<Index> runs = count_runs(bench.program());
  // Any load of an operand can start ahead of the op, unless a loop lies between.
  bool has_looped = false;
  for (int step = kEnclosingLoops; step < bench.steps(); ++step) {
    const auto& action = bench.program().steps[step].action;
    has_looped = has_looped || std::holds_alternative<tiles::LoopBegin>(action);
    const auto [work, dma] = bench.price(step);
    const auto times = static_cast<double>(runs[step]);
    cost.work += work * times;
    cost.dma += dma * times;
    cost.body += work * times;
    if (dma == 0) continue;
    const tiles::Transfer& transfer = std::get<tiles::DmaStart>(action).transfers[0];
    if (step >= first_store) {
      cost.last_stores.cycles += dma;
    } else if (!has_looped && bench.operand_of(transfer.source) >= 0 &&
               builder.variable(transfer.source).space == Space::Main) {
      cost.first_loads.push_back({transfer.source, dma, bench.bytes_of(transfer.destination)});
    } else {
      cost.body += (dma + static_cast<double>(problem.job.target.dma.setup)) * times;
    }
  }
  cost.last_turn = cost.body;
  cost.bytes = bench.peak_bytes(held);
  return {group, std::move(cost)};
}

std::vector<Option> probe_strips(const Problem& problem, const Group& group, const Holding& holding) {
  const Strips strips(problem.graph, group, kEnclosingLoops - 1);
  if (!strips.are_possible()) return {};
  const LoopProfile profile = StripProbe(problem, group, holding, strips).measure();
  Dims innermost;
  for (const Index axis : strips.order()) {
    if (!strips.is_reduction(axis)) innermost.push_back(axis);
  }
  if (innermost.empty()) innermost.push_back(-1);
  std::vector<Option> options;
  for (const Buffering buffering : {Buffering::None, Buffering::Streams, Buffering::All}) {
    std::optional<Option> best;
    for (const Index axis : innermost) {
      Option option{group};
      Cut& cut =
          option.group.cut = {group.cut.blocks, static_cast<int>(axis), buffering, group.cut.is_frugal};
      option.cost =
          time_loop(profile, loop_order(*problem.kind(group.last).space, cut), buffering, problem.job.target);
      // Where the tiles set the pace, the order that moves less leaves main memory to others.
      const auto rank = [](const GroupCost& cost) {
        return std::pair(cost.body + cost.dma / 16, cost.bytes);
      };
      if (!best || rank(option.cost) < rank(best->cost)) best = std::move(option);
    }
    if (options.empty() || best->cost.body < options.back().cost.body) options.push_back(*std::move(best));
  }
  return options;
}

}  // namespace tilesim::compiler
