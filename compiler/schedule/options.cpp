#include "compiler/schedule/options.hpp"

#include "compiler/lowering/strip_loop.hpp"

namespace tilesim::compiler {
namespace {

/// Traffic that a group hides still delays its neighbours' loads, and costs energy. Assumed.
constexpr double kShareOfHiddenTraffic = 0.05;
/// Finer strips must save this share of the time to be worth their steps. Assumed.
constexpr double kLeastGain = 0.005;
/// So many levels without a gain end the descent. Assumed.
constexpr int kMostSetbacks = 2;
/// Where nothing fits yet: a product's first cuts can each need more room, for the sums or a shared operand.
constexpr int kMostSetbacksToFit = 4;
constexpr double kLeastShrinking = 0.95;
/// Of each level, the cuts with the least cycles x bytes^weight are halved again. Assumed.
constexpr std::array kWeightsOfBytes{0.1, 0.7};

/// The extent at whose multiples an axis splits no chunk, burst or block of the matrix unit.
Index preferred_grain(const Problem& problem, int task, int axis) {
  const Kind& kind = problem.kind(task);
  const tiles::Target& target = problem.job.target;
  Index grain = 1;
  const auto consider = [&](const OperandMap& maps, const TensorType& type, const OperandForm& form) {
    const Dims chunk = memory::crouton_chunk(type.dtype);
    for (int dimension = 0; dimension < std::ssize(maps); ++dimension) {
      const int from_end = static_cast<int>(maps.size()) - dimension;
      if (maps[dimension].axis != axis) continue;
      if (form.layout == memory::Layout::Crouton && from_end <= chunk.size())
        grain = std::max(grain, chunk[chunk.size() - from_end]);
      if (from_end > 1) continue;
      const auto* mode = find_matrix_mode(target.tiles, type.dtype, problem.job.plan.partials);
      grain = std::max(
          {grain, target.dma.burst * 8 / bits_of(type.dtype), mode != nullptr ? mode->block_out : 1});
    }
  };
  for (std::size_t i = 0; i < kind.inputs.size(); ++i)
    consider(kind.space->inputs[i], kind.inputs[i], problem.form(task).inputs[i]);
  for (std::size_t i = 0; i < kind.outputs.size(); ++i)
    consider(kind.space->outputs[i], kind.outputs[i], problem.form(task).outputs[i]);
  return round_up(grain, kind.space->axes[axis].grain);
}

std::vector<Dims> halvings(const Problem& problem, int task, const Dims& blocks) {
  const IterationSpace& space = *problem.kind(task).space;
  std::vector<Dims> finer;
  for (int axis = 0; axis < blocks.size(); ++axis) {
    const Index preferred = preferred_grain(problem, task, axis);
    const Index half =
        round_up(ceil_div(blocks[axis], 2), blocks[axis] > preferred ? preferred : space.axes[axis].grain);
    if (half >= blocks[axis]) continue;
    double strips = 1;
    for (int other = 0; other < blocks.size(); ++other)
      strips *= static_cast<double>(ceil_div(space.axes[other].extent, other == axis ? half : blocks[other]));
    if (strips <= kMostStrips) finer.push_back(blocks.with(axis, half));
  }
  return finer;
}

}  // namespace

double cycles_of(const GroupCost& cost, const Wish& wish, const tiles::Target& target) {
  return std::max(cost.body + wish.exposure * cost.edge_cycles(target), cost.dma) +
         kShareOfHiddenTraffic * cost.dma;
}

Options::Options(const Problem& problem, Memo& memo) : problem_(problem), memo_(memo) {
  for (const Kind& kind : problem.graph.kinds) {
    const int fresh = memo.kind_count++;
    numbers_.push_back(kind.key.empty() ? fresh : memo.kinds.try_emplace(kind.key, fresh).first->second);
  }
}

Options::Known& Options::find(int first, int last, const Holding& holding) {
  key_.clear();
  const auto put = [&](auto number) { key_.append(reinterpret_cast<const char*>(&number), sizeof number); };
  for (int task = first; task <= last; ++task) {
    put(numbers_[problem_.task(task).kind]);
    put(problem_.forms[task]);
    for (const int buffer : problem_.task(task).operands)
      put(problem_.layout_of(problem_.graph.buffers[buffer]));
    if (task > first) put(chained_input(problem_.graph, task));
  }
  for (const Holding::Place place : holding.operands) put(place);
  for (const Holding::Result result : holding.results) put(result);
  const auto [entry, is_new] = memo_.known.try_emplace(key_);
  if (is_new) entry->second.holding = holding;
  // An earlier task of this kind may have taken another form since.
  entry->second.group = {first, last};
  return entry->second;
}

const Option& Options::whole(Known& known, const Variant* variant) {
  const auto [entry, is_new] = known.wholes.try_emplace(variant);
  if (is_new)
    entry->second = probe_whole(problem_, {known.group.first, known.group.last, {}, variant}, known.holding);
  return entry->second;
}

const Option& Options::whole(int task, const Holding& holding) {
  return whole(find(task, task, holding), nullptr);
}

/// An op's own plan may trade time for temporaries in ways that strips cannot.
const Option* Options::smaller_variant(Known& known, Bytes room) {
  const Front& front = problem_.fronts.of(problem_.kind(known.group.last));
  const Option* option = nullptr;
  for (Bytes allowed = room; !front.empty(); allowed /= 2) {
    const Variant* variant = fastest_within(front, allowed);
    option = &whole(known, variant);
    if (option->cost.bytes <= room || variant == &front.back()) break;
  }
  return option;
}

bool Options::may_cut(const Known& known) const {
  const int task = known.group.last;
  const Kind& kind = problem_.kind(task);
  if (!kind.space) return false;
  // Strips are written back by position, which a weight on the tiles has given up to its first reader.
  for (int output = 0; output < std::ssize(kind.outputs); ++output) {
    if (kind.op->overwrites(output) && known.holding.results[output].held) return false;
  }
  const auto is_in_main = [](const OperandForm& form) { return form.space == memory::Space::Main; };
  for (int member = known.group.first; member <= task; ++member) {
    if (std::ranges::any_of(problem_.form(member).outputs, is_in_main)) return false;
  }
  return true;
}

const Options::Level& Options::level(Known& known, bool is_frugal, std::size_t depth) {
  std::deque<Level>& levels = known.levels[is_frugal ? 1 : 0];
  if (depth < levels.size()) return levels[depth];
  const int task = known.group.last;
  std::vector<Dims> cuts;
  for (const Dims& blocks :
       depth == 0 ? std::vector{problem_.kind(task).space->extents()} : levels.back().blocks_to_halve) {
    for (const Dims& finer : halvings(problem_, task, blocks)) {
      if (std::ranges::count(cuts, finer) == 0) cuts.push_back(finer);
    }
  }
  Level& level = levels.emplace_back();
  std::array<std::pair<double, Dims>, kWeightsOfBytes.size()> leaders;
  for (const Dims& blocks : cuts) {
    const std::vector<Option> options = probe_strips(
        problem_, {known.group.first, task, {.blocks = blocks, .is_frugal = is_frugal}}, known.holding);
    if (options.empty()) continue;
    const GroupCost& cost = options[std::min<std::size_t>(1, options.size() - 1)].cost;
    for (std::size_t i = 0; i < leaders.size(); ++i) {
      const double score = cycles_of(cost, {}, problem_.job.target) *
                           std::pow(static_cast<double>(cost.bytes) + 1, kWeightsOfBytes[i]);
      if (level.options.empty() || score < leaders[i].first) leaders[i] = {score, blocks};
    }
    level.options.insert(level.options.end(), options.begin(), options.end());
  }
  for (const auto& [score, blocks] : leaders) {
    if (!level.options.empty() && std::ranges::count(level.blocks_to_halve, blocks) == 0)
      level.blocks_to_halve.push_back(blocks);
  }
  return level;
}

void Options::Leader::offer(const Option& other, const tiles::Target& target) {
  const double own = cycles_of(other.cost, wish, target);
  if (other.cost.bytes <= wish.room && own < cycles * (1 - kLeastGain)) {
    option = &other;
    cycles = own;
  } else if (!fits() && (option == nullptr || other.cost.bytes < option->cost.bytes)) {
    option = &other;
  }
}

void Options::descend(Known& known, bool is_frugal, Leader& leader) {
  // Strips add to the tiles' work, unless they let a mask skip some.
  const bool is_masked = problem_.kind(known.group.last).space->coverage != nullptr;
  double least_work =
      known.group.first == known.group.last && !is_masked ? whole(known, nullptr).cost.work : 0;
  const auto work_of = [](const Option& option) { return option.cost.work; };
  const auto has_room = [&](const Option& option) { return option.cost.bytes <= leader.wish.room; };
  int setbacks = 0;
  for (std::size_t depth = 0; least_work < leader.cycles * (1 - 2 * kLeastGain); ++depth) {
    const std::vector<Option>& options = level(known, is_frugal, depth).options;
    if (options.empty()) return;
    const Leader before = leader;
    for (const Option& option : options) leader.offer(option, problem_.job.target);
    if (!is_masked) least_work = work_of(*std::ranges::min_element(options, {}, work_of));
    const bool shrinks =
        before.option == nullptr || static_cast<double>(leader.option->cost.bytes) <
                                        kLeastShrinking * static_cast<double>(before.option->cost.bytes);
    // Until every kind of buffering has room, finer strips may still win by having it.
    const bool is_cramped =
        leader.fits() && 2 * std::ranges::count_if(options, has_room) < std::ssize(options);
    setbacks =
        (leader.fits() ? leader.cycles < before.cycles : shrinks) ? 0 : setbacks + (is_cramped ? 0 : 1);
    if (setbacks >= (leader.fits() ? kMostSetbacks : kMostSetbacksToFit)) return;
  }
}

const Option* Options::best(int first, int last, const Holding& holding, const Wish& wish) {
  Known& known = find(first, last, holding);
  const Kind& kind = problem_.kind(last);
  const bool cuttable = may_cut(known);
  Leader leader{wish};
  if (first == last) leader.offer(whole(known, nullptr), problem_.job.target);
  if (wish.avoids_strips && leader.fits()) return leader.option;
  // An op with a loop of its own chooses by its variants what that keeps in the TCM.
  const bool loops = !leader.fits() && kind.op->turns(kind.inputs) > 1;
  const bool loads_nothing = std::ranges::count(holding.operands, Holding::Place::Main) == 0;
  if (first == last && !leader.fits() && (!cuttable || loops || loads_nothing)) {
    if (const Option* smaller = smaller_variant(known, wish.room))
      leader.offer(*smaller, problem_.job.target);
  }
  if (cuttable) descend(known, false, leader);
  if (cuttable && loops && !leader.fits()) descend(known, true, leader);
  return leader.option;
}

}  // namespace tilesim::compiler
