#include "compiler/schedule/grouping.hpp"

#include <bit>
#include <limits>

#include "compiler/schedule/residency.hpp"
#include "compiler/schedule/strips.hpp"

namespace tilesim::compiler {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
/// Each strip is a few steps of the program, so this bounds the host's time on a hopelessly small TCM.
constexpr Index kMostStrips = 16384;
constexpr int kMostSetbacks = 2;
/// A product's first cuts can each need more room, for an operand that its strips share.
constexpr int kMostSetbacksToFit = 6;
constexpr int kLongestChain = 6;
/// More strips must save this share of the time to be worth their steps.
constexpr double kLeastGain = 0.02;

struct Candidate {
  Group group;
  double cycles = kNever;  ///< If it fits.
  Bytes bytes = 0;
  double busy = 0;  ///< Of the tiles and the DMA engine together.
};

class Cutter {
 public:
  Cutter(const Problem& problem, Prober& prober, const std::vector<int>& forms, const Residency& residency)
      : problem_(problem),
        prober_(prober),
        forms_(forms),
        residency_(residency),
        occupancy_(measure_occupancy(problem, forms, residency)) {}

  /// Halves the strips along the axis that costs least, until they fit twice over and more stop paying.
  Candidate cut(int first, int last) {
    available_ = problem_.capacity - occupancy_.held[first];
    for (int task = first + 1; task <= last; ++task) available_ -= occupancy_.arriving[task];
    Group group{first, last, {}, false, problem_.capacity};
    holding_ = Holding::of(problem_, residency_, group);
    if (first < last) group.strips = Dims::filled(problem_.task(last).outputs[0].shape.size(), 1);
    Candidate current = evaluate(group);
    Candidate best = current;
    const bool dma_is_hidden = current.cycles < (1 + kLeastGain) * prober_.cost(forms_, group, holding_).work;
    const auto most_setbacks = [&] { return best.cycles == kNever ? kMostSetbacksToFit : kMostSetbacks; };
    for (int setbacks = 0; setbacks < most_setbacks() && !dma_is_hidden && may_cut(last);) {
      const std::optional<Candidate> finer = halve(current);
      if (!finer) break;
      const bool shrinks =
          static_cast<double>(finer->bytes) < static_cast<double>(current.bytes) * (1 - kLeastGain);
      current = *finer;
      if (current.cycles < best.cycles * (1 - kLeastGain) || (best.cycles == kNever && shrinks)) {
        best = current;
      } else if (!shrinks || current.bytes * 2 <= available_) {
        ++setbacks;
      }
    }
    return best.cycles == kNever || first == last ? with_smaller_variants(best, group) : best;
  }

 private:
  bool may_cut(int number) const {
    const Task& task = problem_.task(number);
    const auto pinned = [&](int buffer) { return static_cast<bool>(residency_.pinned[buffer]); };
    return task.can_be_cut && !task.outputs[0].shape.empty() && std::ranges::none_of(task.results, pinned);
  }

  Candidate evaluate(const Group& group) {
    const GroupCost& cost = prober_.cost(forms_, group, holding_);
    if (!cost.possible) return {group, kNever, std::numeric_limits<Bytes>::max(), kNever};
    Candidate candidate{group, cost.bytes <= available_ ? cost.cycles(available_) : kNever, cost.bytes,
                        cost.work + cost.dma};
    candidate.group.fits = cost.bytes <= available_;
    candidate.group.needed_bytes = problem_.capacity - available_ + cost.bytes;
    candidate.group.cycles = candidate.cycles;
    return candidate;
  }

  /// An op's own plan can split its sums over time, which strips of its output cannot.
  Candidate with_smaller_variants(Candidate best, const Group& whole) {
    const bool has_variants = !problem_.task(whole.last).op->plan_key().empty();
    if (!has_variants || (best.cycles < kNever && best.group.strips.empty())) return best;
    for (Group group : {whole, best.group}) {
      for (const Bytes share : {1, 2, 4}) {
        group.variant_bytes = std::max<Bytes>(
            1, std::bit_floor(static_cast<std::uint64_t>(std::max<Bytes>(1, available_))) / share);
        const Candidate smaller = evaluate(group);
        if (std::pair(smaller.cycles, smaller.bytes) < std::pair(best.cycles, best.bytes)) best = smaller;
      }
    }
    return best;
  }

  std::optional<Candidate> halve(const Candidate& current) {
    const Dims& shape = problem_.task(current.group.last).outputs[0].shape;
    const Dims grains = strip_grains(problem_, forms_, current.group.last);
    const Dims strips = current.group.strips.empty() ? Dims::filled(shape.size(), 1) : current.group.strips;
    if (strips.product() * 2 > kMostStrips) return std::nullopt;
    std::optional<Candidate> best;
    double least = kNever;
    // Only a group that does not fit otherwise is cut through its chunks and bursts.
    for (const bool in_grains : {true, false}) {
      if (!in_grains && (current.cycles < kNever || (best && best->bytes < current.bytes))) break;
      for (int axis = 0; axis < shape.size(); ++axis) {
        Group finer = current.group;
        finer.strips = strips.with(
            axis, std::min(2 * strips[axis], ceil_div(shape[axis], in_grains ? grains[axis] : 1)));
        if (finer.strips[axis] <= strips[axis]) continue;
        const bool has_order = std::ranges::count_if(finer.strips, [](Index count) { return count > 1; }) > 1;
        for (const bool reversed : {false, true}) {
          if (reversed && !has_order) continue;
          finer.first_axis_fastest = reversed;
          const Candidate candidate = evaluate(finer);
          // Until two strips fit, bytes saved count as much as time lost.
          const bool roomy = current.bytes * 2 <= available_;
          const double score =
              roomy ? candidate.cycles
                    : candidate.busy * candidate.busy * (static_cast<double>(candidate.bytes) + 1);
          if (score < least) best = candidate;
          least = std::min(least, score);
        }
      }
    }
    return best;
  }

  const Problem& problem_;
  Prober& prober_;
  const std::vector<int>& forms_;
  const Residency& residency_;
  Occupancy occupancy_;
  Holding holding_;
  Bytes available_ = 0;
};

bool can_chain(const Problem& problem, const std::vector<int>& forms, const Residency& residency, int task) {
  const int input = chained_input(problem, task);
  if (input < 0 || problem.task(task).outputs[0].shape.empty() || problem.task(task).op->has_side_effects())
    return false;
  const int buffer = problem.task(task - 1).results[0];
  return !residency.kept[buffer][0] && can_keep(problem, forms, buffer, 0);
}

}  // namespace

std::vector<Group> choose_groups(const Problem& problem, Prober& prober, const std::vector<int>& forms,
                                 const Residency& residency, bool chains) {
  Cutter cutter(problem, prober, forms, residency);
  std::vector<Candidate> chosen;
  for (int task = 0; task < std::ssize(problem.graph.tasks); ++task) {
    const Candidate alone = cutter.cut(task, task);
    if (chains && task > 0 && task - chosen.back().group.first < kLongestChain &&
        can_chain(problem, forms, residency, task)) {
      const Candidate joined = cutter.cut(chosen.back().group.first, task);
      if (joined.cycles < chosen.back().cycles + alone.cycles) {
        chosen.back() = joined;
        continue;
      }
    }
    chosen.push_back(alone);
  }
  std::vector<Group> groups;
  for (const Candidate& candidate : chosen) groups.push_back(candidate.group);
  return groups;
}

}  // namespace tilesim::compiler
