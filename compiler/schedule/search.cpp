#include "compiler/schedule/search.hpp"

#include <cmath>

#include "base/interrupt.hpp"
#include "compiler/schedule/grouping.hpp"

namespace tilesim::compiler {
namespace {

/// Schedules are made for budgets on one fixed ladder, whatever the TCM. So a larger TCM chooses among all
/// that a smaller one does, and leaves more room for early loads. All these constants are assumed.
constexpr double kRungsPerDoubling = 6;
/// A budget somewhat above the TCM may still give a schedule that fits.
constexpr int kRungsAbove = 2;
/// The descent ends after this many rungs that are all this much slower than the best.
constexpr int kMostSlowRungs = 4;
constexpr double kSlow = 1.06;
/// Or at this share of the TCM, if anything fits.
constexpr Bytes kLeastShareOfTcm = 16;
/// A schedule for a smaller budget must gain this share to be preferred.
constexpr double kLeastLead = 0.001;

constexpr std::size_t kMostTasksVaried = 16;

/// Programs that fit are compared until the next one's estimate is within this share of the best one's time.
constexpr double kLeastPromise = 0.01;
constexpr int kMostTimed = 8;
/// After this many, the next is taken to miss its estimate by as much as they did.
constexpr int kTimedBeforeTrust = 3;
/// Until so many steps have been lowered, an estimate may also be out by half of what the others missed by.
constexpr Index kMostStepsInDoubt = 4000;
/// These bound the time to the verdict that a model does not fit.
constexpr int kMostOverflows = 10;
constexpr int kMostVainOverflows = 2;

struct Style {
  double working_share;
  double exposure;
  bool avoids_strips = false;
};
/// Small strips beside many held buffers, or large ones; and groups that hide their own transfers, or leave
/// that to their neighbours, or run whole if they can.
constexpr std::array<Style, 5> kStyles{{{0.25, 1}, {0.25, 0.2}, {0.55, 1}, {0.55, 0.2}, {0.55, 0.2, true}}};

Bytes budget_of(int rung) { return rung < 0 ? 0 : static_cast<Bytes>(std::exp2(rung / kRungsPerDoubling)); }

int rung_of(Bytes bytes) {
  return static_cast<int>(std::log2(static_cast<double>(std::max<Bytes>(1, bytes))) * kRungsPerDoubling);
}

}  // namespace

Schedule Candidate::schedule() const {
  Schedule schedule{residency};
  for (const Choice& choice : choices)
    schedule.groups.push_back(
        {choice.first, choice.last, choice.option->group.cut, choice.option->group.variant});
  return schedule;
}

Search::Search(const Problem& problem, Options& options)
    : problem_(problem),
      options_(options),
      most_bytes_(problem.capacity()),
      room_of_kind_(problem.graph.kinds.size(),
                    static_cast<Bytes>(problem.job.plan.temporary_memory *
                                       static_cast<double>(problem.job.target.tcm.size))) {
  if (problem.is_all_on_tiles()) problem.fronts.plan_all(problem.graph.kinds);
  if (problem.job.plan.placement == Placement::Auto) keeper_.emplace(problem, options);
}

std::optional<Candidate> Search::next() {
  const bool gives_up = overflows_ >= kMostOverflows || vain_overflows_ >= kMostVainOverflows;
  if (gives_up || timed_ >= (problem_.is_all_on_tiles() ? 1 : kMostTimed)) return std::nullopt;
  const Candidate* best = problem_.is_all_on_tiles() ? nullptr : with_main_memory();
  if (timed_ > 0) {
    const double surplus = timed_ < kTimedBeforeTrust ? std::min(1.0, least_surplus_) : least_surplus_;
    const double doubt = steps_lowered_ < kMostStepsInDoubt ? std::max(0.0, 1 - least_surplus_) / 2 : 0;
    if (best == nullptr || best->cycles * surplus * (1 - doubt) >= fewest_cycles_ * (1 - kLeastPromise))
      return std::nullopt;
  }
  Candidate candidate = problem_.is_all_on_tiles() ? on_tiles() : best != nullptr ? *best : closest();
  if (!tried_.emplace(candidate.cycles, candidate.bytes).second) return std::nullopt;
  return candidate;
}

/// Where nothing fits: the largest budget whose schedule needs no more room than the smallest strips do.
/// Those would cut every op as finely as can be, for the sake of the one that overflows.
const Candidate& Search::closest() {
  const Bytes least = candidate_for(-1, 0).bytes;
  int rung = rung_of(least);
  while (rung >= 0 && candidate_for(rung, 0).bytes > least) --rung;
  return candidate_for(rung, 0);
}

/// Nothing is loaded, so an op's own estimates of its variants are all that there is to compare.
Candidate Search::on_tiles() {
  Candidate candidate{uniform_residency(problem_.graph, true)};
  std::vector<const Option*> of_kind(problem_.graph.kinds.size());
  for (int task = 0; task < std::ssize(problem_.graph.tasks); ++task) {
    const Kind& kind = problem_.kind(task);
    const Bytes room = room_of_kind_[problem_.task(task).kind];
    const Option*& option = of_kind[problem_.task(task).kind];
    if (kind.space && (kind.space->has_large_temporaries || kind.space->coverage)) {
      option = options_.best(task, task, Holding::on_tiles(problem_, task), {room});
    } else if (option == nullptr) {
      const Variant* variant = fastest_within(problem_.fronts.of(kind), room);
      option = &own_options_.emplace_back(
          Option{{.variant = variant}, {variant != nullptr ? variant->temporary_bytes : 0}});
    }
    candidate.choices.push_back({task, task, option});
    candidate.bytes += option->cost.bytes;
  }
  return candidate;
}

const Candidate& Search::candidate_for(int rung, int style) {
  check_interrupt();
  const auto [entry, is_new] = candidates_.try_emplace({rung, style});
  Candidate& candidate = entry->second;
  if (!is_new) return candidate;
  const auto [working_share, exposure, avoids_strips] = kStyles[style];
  const Bytes budget = budget_of(rung);
  const bool keeps_alike = style > 0 && kStyles[style - 1].working_share == working_share;
  candidate.residency = keeps_alike ? candidate_for(rung, style - 1).residency
                        : keeper_   ? keeper_->choose(budget, working_share)
                                    : uniform_residency(problem_.graph, false);
  estimate(candidate, {budget, exposure, avoids_strips});
  return candidate;
}

void Search::estimate(Candidate& candidate, const Wish& wish) {
  candidate.choices = choose_groups(problem_, options_, candidate.residency, wish, keeper_.has_value());
  for (const Choice& choice : candidate.choices) candidate.bytes = std::max(candidate.bytes, choice.bytes());
  const ScheduleTime time =
      time_schedule(problem_, candidate.residency, candidate.choices, problem_.capacity());
  candidate.cycles = time.cycles;
  candidate.busiest = time.busiest;
}

bool Search::is_new_and_fits(const Candidate& candidate) const {
  return candidate.bytes <= most_bytes_ && !tried_.contains({candidate.cycles, candidate.bytes});
}

/// In a small graph, one tensor's place decides much. So each is changed in turn, for as long as that gains.
const Candidate* Search::improve_residency(const Candidate* best) {
  for (const Candidate* start = nullptr; std::exchange(start, best) != best;) {
    for (int buffer = 0; buffer < std::ssize(problem_.graph.buffers); ++buffer) {
      for (std::size_t use = 0; use < problem_.graph.buffers[buffer].uses.size(); ++use) {
        if (!keeper_->may_keep(buffer, use) || start->residency.pinned[buffer]) continue;
        Residency residency = start->residency;
        residency.kept[buffer][use].flip();
        const auto [entry, is_new] = variations_.try_emplace(residency.kept, Candidate{residency});
        if (is_new) estimate(entry->second, {most_bytes_, 0.5});
        if (is_new_and_fits(entry->second) && entry->second.cycles < best->cycles * (1 - kLeastLead))
          best = &entry->second;
      }
    }
  }
  return best;
}

const Candidate* Search::with_main_memory() {
  const int top = rung_of(most_bytes_) + kRungsAbove;
  const int bottom = rung_of(most_bytes_ / kLeastShareOfTcm);
  const Candidate* best = nullptr;
  for (int rung = top, slow_rungs = 0; rung >= bottom && slow_rungs < kMostSlowRungs; --rung) {
    if (tried_.empty()) problem_.job.progress(0.6 * (top - rung) / (top - bottom + 1));
    ++slow_rungs;
    double least_busy = std::numeric_limits<double>::infinity();
    for (int style = 0; style < std::ssize(kStyles); ++style) {
      const Candidate& candidate = candidate_for(rung, style);
      least_busy = std::min(least_busy, candidate.busiest);
      if (candidate.cycles <
          std::min(best_estimate_, best != nullptr ? best->cycles : best_estimate_) * kSlow)
        slow_rungs = 0;
      if (is_new_and_fits(candidate) &&
          (best == nullptr || candidate.cycles < best->cycles * (1 - kLeastLead)))
        best = &candidate;
    }
    // A smaller budget only adds strips and spills, and so cannot win once they alone take as long.
    if (least_busy >
        (1 - kLeastPromise) * std::min(best_estimate_, best != nullptr ? best->cycles : best_estimate_))
      break;
    // Where a group overflows with nothing held beside it, no budget helps.
    const auto is_hopeless = [&](const Choice& choice) {
      return choice.held == 0 && choice.bytes() > std::max(most_bytes_, budget_of(rung));
    };
    if (best == nullptr && std::ranges::any_of(candidate_for(rung, 0).choices, is_hopeless)) break;
  }
  return keeper_ && problem_.graph.tasks.size() <= kMostTasksVaried ? improve_residency(best) : best;
}

void Search::learn(const Candidate& candidate, const Stage& stage) {
  const Bytes size = problem_.job.target.tcm.size;
  const Bytes peak = stage.loaded.allocation.peak_tile_bytes();
  steps_lowered_ += std::ssize(stage.loaded.program.steps);
  if (peak <= size) {
    ++timed_;
    fewest_cycles_ = std::min(fewest_cycles_, stage.expected_cycles);
    least_surplus_ = std::min(least_surplus_, stage.expected_cycles / std::max(1.0, candidate.cycles));
    best_estimate_ = fewest_cycles_ / least_surplus_;
    vain_overflows_ = 0;
    return;
  }
  // With main memory, smaller strips help in the end.
  vain_overflows_ = peak < least_peak_ || !problem_.is_all_on_tiles() ? 0 : vain_overflows_ + 1;
  least_peak_ = std::min(least_peak_, peak);
  // Each overflow backs off further, since what the search does not count may have grown in turn.
  const Bytes margin = overflows_++ < 2 ? 0 : (size << overflows_) / 1024;
  if (problem_.is_all_on_tiles()) return shrink_overflowing(candidate, stage.loaded, margin);
  // Gaps fall differently in each program, so at first only this one is given up.
  if (overflows_ > 1)
    most_bytes_ =
        std::min(most_bytes_, candidate.bytes - std::min(peak - size + margin, candidate.bytes / 2));
}

void Search::shrink_overflowing(const Candidate& candidate, const tiles::LoadedProgram& overflowing,
                                Bytes margin) {
  const Bytes size = problem_.job.target.tcm.size;
  std::map<int, Bytes> overflow_of_node;
  for (std::size_t step = 0; step < overflowing.program.steps.size(); ++step) {
    const Bytes overflow = overflowing.allocation.live_tile_bytes[step] - size;
    if (overflow <= 0) continue;
    Bytes& worst = overflow_of_node[overflowing.program.steps[step].node];
    worst = std::max(worst, overflow);
  }
  // Equal tasks keep equal variants, since they share their code.
  for (const Choice& choice : candidate.choices) {
    const Task& task = problem_.task(choice.last);
    const auto overflow = overflow_of_node.find(task.node);
    if (overflow == overflow_of_node.end()) continue;
    Bytes& room = room_of_kind_[task.kind];
    room = std::min(room, choice.option->cost.bytes - overflow->second - margin);
  }
}

}  // namespace tilesim::compiler
