#include "compiler/schedule/grouping.hpp"

#include "compiler/schedule/residency.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::compiler {
namespace {

/// Halos grow along a chain, and each new length is probed anew. Assumed.
constexpr int kLongestChain = 4;
/// A chain is tried only if main memory holds its two halves up by this share. Assumed.
constexpr double kLeastDelay = 0.1;

bool can_chain(const Problem& problem, const Residency& residency, int task) {
  if (chained_input(problem.graph, task) < 0) return false;
  const auto is_softmax = [&](int own) { return kernels::softmax_axis(*problem.kind(own).op).has_value(); };
  if (problem.job.plan.attention == graph::AttentionForm::Materialised &&
      (is_softmax(task - 1) || is_softmax(task)))
    return false;
  const int buffer = problem.task(task - 1).results[0];
  return !residency.kept[buffer][0] && can_keep(problem, buffer, 0);
}

}  // namespace

std::vector<Choice> choose_groups(const Problem& problem, Options& options, const Residency& residency,
                                  const Wish& wish, bool chains) {
  const Occupancy occupancy = measure_occupancy(problem, residency);
  const auto choose = [&](int first, int last) {
    Bytes held = occupancy.held[first];
    for (int task = first + 1; task <= last; ++task) held += occupancy.arriving[task];
    const Holding holding = Holding::of(problem, residency, first, last);
    return Choice{first, last,
                  options.best(first, last, holding, {wish.room - held, wish.exposure, wish.avoids_strips}),
                  held};
  };
  const auto cycles = [&](const Choice& choice) {
    return cycles_of(choice.option->cost, wish, problem.job.target);
  };
  std::vector<Choice> chosen;
  for (int task = 0; task < std::ssize(problem.graph.tasks); ++task) {
    const Choice alone = choose(task, task);
    if (chains && task > 0 && task - chosen.back().first < kLongestChain &&
        can_chain(problem, residency, task)) {
      const double apart = cycles(chosen.back()) + cycles(alone);
      const double work = chosen.back().option->cost.work + alone.option->cost.work;
      const Choice joined = apart > work * (1 + kLeastDelay) ? choose(chosen.back().first, task) : Choice{};
      if (joined.option != nullptr && joined.bytes() <= wish.room && cycles(joined) < apart) {
        chosen.back() = joined;
        continue;
      }
    }
    chosen.push_back(alone);
  }
  return chosen;
}

}  // namespace tilesim::compiler
