// Runs the plans that promise most, a few at a time. A plan's promise is its sketch, scaled as those of the
// nearest plans that have run had to be, with the more benefit of the doubt the farther they are.
#include "sim/planning/plan_search.hpp"

#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "sim/planning/sketch.hpp"
#include "sim/planning/trials.hpp"
#include "traces/figures.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

constexpr std::size_t kPlansAtOnce = 4;
constexpr std::size_t kPlansShown = 5;
constexpr Index kMostPlansRun = 400;
constexpr Index kLeastPlansRun = 12;
/// In units of Trial::work: about half a minute on one core.
constexpr Index kSearchBudget = 300'000'000;
/// A deeper pipeline takes as long to plan as dozens of other plans, so it must promise much.
constexpr int kMostStagesToCompare = 16;
constexpr double kFar = 1e9;

double distance(const PodPlan& a, const PodPlan& b) {
  const auto doublings = [](auto x, auto y) { return std::abs(std::log2(traces::ratio(x, y))); };
  return doublings(a.tensor, b.tensor) + doublings(a.context, b.context) + doublings(a.expert, b.expert) +
         doublings(a.stages, b.stages) + doublings(a.batch, b.batch) +
         (doublings(a.replicas, b.replicas) + doublings(a.micro_batches, b.micro_batches)) / 4 +
         (a.recompute != b.recompute ? 1 : 0) + (a.shared != b.shared ? 0.5 : 0);
}

bool needs_no_less_memory(const PodPlan& a, const PodPlan& b) {
  return a.layout() == b.layout() && a.batch >= b.batch && a.micro_batches >= b.micro_batches &&
         a.recompute <= b.recompute && a.shared == b.shared;
}

struct Family {
  const char* name;
  int PodPlan::*chips;
};

constexpr std::array kObviousFamilies{
    Family{"replicas alone", &PodPlan::replicas}, Family{"tensor parallelism alone", &PodPlan::tensor},
    Family{"a pipeline alone", &PodPlan::stages}, Family{"expert parallelism alone", &PodPlan::expert}};

class PlanSearch {
 public:
  PlanSearch(const JobSpec& spec, const PlanSpace& space, const Sketch& sketch, const PlanGoal& goal)
      : spec_(spec), space_(space), sketch_(sketch), goal_(goal) {
    for (const PodPlan& plan : space.list(goal)) {
      const bool may_do =
          sketch.least_bytes(plan) <= sketch.capacity_bytes() && is_quick(sketch.least_seconds(plan));
      entries_.push_back(
          {plan, sketch.likely_seconds(plan), sketch.likely_bytes(plan) / sketch.capacity_bytes(), may_do});
    }
  }

  bool is_empty() const { return entries_.empty(); }

  void seek_best() {
    std::vector<Entry*> obvious;
    for (const Family& family : kObviousFamilies) {
      const auto chosen = most_promising(1, [&](const Entry& entry) { return belongs(entry, family); });
      if (chosen.empty() || chosen[0]->plan.stages > kMostStagesToCompare) continue;
      if (std::ranges::count(obvious, chosen[0]) == 0) obvious.push_back(chosen[0]);
    }
    run(obvious);
    while (ran_.size() < kMostPlansRun && (work_ < kSearchBudget || ran_.size() < kLeastPlansRun)) {
      const std::vector<Entry*> next =
          most_promising(kPlansAtOnce, [&](const Entry& entry) { return may_win(entry); });
      if (next.empty()) break;
      run(next);
    }
    if (best_ == 0) return seek_any();
    constexpr int kMostClimbs = 3;
    double before = 0;
    for (int climb = 0; climb < kMostClimbs && std::exchange(before, best_) < best_; ++climb)
      try_nearest_plans();
  }

  /// Tries those that take the least memory.
  void seek_any() {
    std::vector<Entry*> open;
    for (Entry& entry : entries_) {
      if (entry.is_open) open.push_back(&entry);
    }
    const auto strain = [&](const Entry* entry) {
      return std::max(entry->fullness(), goal_.max_seconds > 0 ? entry->seconds() / goal_.max_seconds : 0);
    };
    for (int round = 0; round < 2 && best_ == 0; ++round) {
      std::erase_if(open, [](const Entry* entry) { return !entry->is_open; });
      std::ranges::stable_sort(open, {}, strain);
      std::vector<Entry*> next;
      for (Entry* entry : open) {
        const auto is_alike = [&](const Entry* other) {
          return other->plan.layout() == entry->plan.layout();
        };
        if (next.size() < kPlansAtOnce && std::ranges::none_of(next, is_alike)) next.push_back(entry);
      }
      run(next);
    }
  }

  PlanResults results() {
    std::vector<Entry*> ranked = ran_;
    const auto rank = [&] {
      std::erase_if(ranked, [&](const Entry* entry) { return !meets_goal(*entry->trial); });
      std::ranges::stable_sort(ranked, {}, [](const Entry* entry) {
        return std::tuple(-entry->trial->samples_per_second(), entry->plan.chips(), entry);
      });
    };
    rank();
    // A key that changes nothing makes no further plan.
    const auto figures = [](const Entry* entry) {
      return std::tuple(entry->trial->outcome.cycles, entry->trial->outcome.samples, entry->plan.chips());
    };
    const auto are_twins = [&](const Entry* one, const Entry* other) {
      return figures(one) == figures(other);
    };
    ranked.erase(std::unique(ranked.begin(), ranked.end(), are_twins), ranked.end());
    ranked.resize(std::min(ranked.size(), kPlansShown));
    run_every_chip(ranked);
    rank();
    PlanResults results{.plans = std::ssize(entries_), .plans_run = std::ssize(ran_)};
    for (const Entry* entry : ranked)
      results.candidates.push_back({space_.settings_for(entry->plan), entry->trial->outcome});
    for (const Family& family : kObviousFamilies) {
      if (goal_.chips == 1 || (!ranked.empty() && belongs(*ranked[0], family))) continue;
      if (const Entry* own = best_of(family))
        results.rivals.push_back({family.name, space_.settings_for(own->plan), verdict_on(*own, ranked)});
    }
    return results;
  }

  /// The first refusal, if every plan that was run met one.
  std::optional<std::string> refusal() const {
    const auto failed = [](const Entry* entry) {
      return entry->trial->outcome.status == traces::PointStatus::Failed;
    };
    if (ran_.empty() || !std::ranges::all_of(ran_, failed)) return std::nullopt;
    return ran_.front()->trial->outcome.message;
  }

 private:
  struct Entry {
    PodPlan plan;
    double sketched_seconds = 0;
    double sketched_fullness = 0;
    bool is_open = true;  ///< It has not been run, nor ruled out.
    double time_distance = kFar;
    /// The logarithms of the sketch's errors on the plans that have run, weighted by their nearness.
    double time_error = 0;
    double time_weight = 1e-3;
    double memory_distance = kFar;
    double memory_scale = 1;
    std::shared_ptr<Trial> trial;

    double samples() const { return static_cast<double>(plan.batch * plan.micro_batches * plan.replicas); }
    double seconds() const { return sketched_seconds * std::exp(time_error / time_weight); }
    double fullness() const { return sketched_fullness * memory_scale; }
    double doubt() const { return 1.03 + 0.05 * std::min(time_distance, 8.0); }
  };

  bool is_quick(double seconds) const { return goal_.max_seconds == 0 || seconds <= goal_.max_seconds; }
  bool meets_goal(const Trial& trial) const { return trial.fits() && is_quick(trial.outcome.seconds); }
  bool belongs(const Entry& entry, const Family& family) const {
    return entry.plan.*family.chips == goal_.chips;
  }

  /// Samples a second, less for a plan that is unlikely to fit or to be quick enough. A sketch gains a little
  /// from every doubling of the batch, up to a limit of memory that it knows badly; so each must promise over
  /// 1%.
  double promise(const Entry& entry, bool with_doubt = true) const {
    const double doubt = with_doubt ? entry.doubt() : 1;
    const double risk = std::pow(static_cast<double>(entry.plan.batch), 0.02) *
                        (entry.plan.stages > kMostStagesToCompare ? 1.2 : 1);
    const double late = goal_.max_seconds > 0 ? entry.seconds() / doubt / goal_.max_seconds : 0;
    return entry.samples() / entry.seconds() * doubt / risk /
           std::pow(std::max({1.0, entry.fullness(), late}), 4);
  }

  /// The less a search has cost, the longer the odds that it takes.
  bool may_win(const Entry& entry) const {
    const double odds = work_ < kSearchBudget / 8 ? 1.5 : 1;
    return entry.samples() / sketch_.least_seconds(entry.plan) > best_ && promise(entry) * odds > best_;
  }

  /// The sketch cannot tell them from the best plan, and the search may have ended before it got to them.
  void try_nearest_plans() {
    constexpr double kNear = 2.5;
    constexpr double kClose = 0.85;
    const PodPlan best = std::ranges::max(ran_, {}, [&](const Entry* entry) {
                           return meets_goal(*entry->trial) ? entry->trial->samples_per_second() : 0;
                         })->plan;
    std::vector<Entry*> near;
    for (Entry& entry : entries_) {
      if (entry.is_open && entry.plan.layout() == best.layout() && distance(entry.plan, best) <= kNear &&
          promise(entry) > kClose * best_)
        near.push_back(&entry);
    }
    std::ranges::stable_sort(near, std::greater(), [&](const Entry* entry) { return promise(*entry); });
    near.resize(std::min(near.size(), kPlansAtOnce));
    run(near);
  }

  /// Plans that are run together learn nothing from each other, so they are kept apart. Every other one gets
  /// no benefit of the doubt, since a good plan that is found early rules out many.
  std::vector<Entry*> most_promising(std::size_t count, const std::function<bool(const Entry&)>& is_wanted) {
    std::vector<Entry*> open;
    for (Entry& entry : entries_) {
      if (entry.is_open && is_wanted(entry)) open.push_back(&entry);
    }
    std::vector<Entry*> chosen;
    while (chosen.size() < count && !open.empty()) {
      const bool with_doubt = chosen.size() % 2 == 1;
      const Entry* next = chosen.emplace_back(
          std::ranges::max(open, {}, [&](const Entry* entry) { return promise(*entry, with_doubt); }));
      std::erase_if(open, [&](const Entry* other) { return distance(other->plan, next->plan) <= 1; });
    }
    return chosen;
  }

  std::vector<Trial> try_plans(const std::vector<Entry*>& entries, int share_from) const {
    JobSpec spec = spec_;
    spec.session.share_from = share_from;
    std::vector<Settings> settings;
    for (const Entry* entry : entries) settings.push_back(space_.settings_for(entry->plan));
    return run_trials(spec, settings);
  }

  void run(const std::vector<Entry*>& entries) {
    if (spec_.request.progress) {
      spec_.request.progress(fmt::format("{} plans run on {} chips; the best gives {} samples/s", ran_.size(),
                                         goal_.chips, traces::scaled(best_)),
                             std::min(1.0, std::max(traces::ratio(work_, kSearchBudget),
                                                    traces::ratio(ran_.size(), kMostPlansRun))));
    }
    const std::vector<Trial> trials = try_plans(entries, 2);
    for (std::size_t number = 0; number < entries.size(); ++number) {
      Entry& entry = *ran_.emplace_back(entries[number]);
      entry.trial = std::make_shared<Trial>(trials[number]);
      entry.is_open = false;
      work_ += entry.trial->work;
      if (meets_goal(*entry.trial)) best_ = std::max(best_, entry.trial->samples_per_second());
      for (Entry& other : entries_) {
        if (other.is_open) learn(entry, other);
      }
    }
  }

  /// The search lets one chip stand for its like. The figures that are shown are those of `tilesim run`.
  void run_every_chip(std::vector<Entry*> entries) const {
    std::erase_if(entries, [&](const Entry* entry) {
      const int copies = entry->plan.chips() / entry->plan.stages;
      return copies == 1 || copies >= spec_.session.share_from;
    });
    const std::vector<Trial> trials = try_plans(entries, spec_.session.share_from);
    for (std::size_t number = 0; number < entries.size(); ++number) *entries[number]->trial = trials[number];
  }

  static void learn(const Entry& known, Entry& other) {
    const Trial& trial = *known.trial;
    if (trial.outcome.status == traces::PointStatus::Failed) {
      other.is_open = other.plan.layout() != known.plan.layout() || other.plan.batch != known.plan.batch ||
                      other.plan.micro_batches != known.plan.micro_batches;
      other.sketched_seconds *= other.plan.layout() == known.plan.layout() ? 1.5 : 1;
      return;
    }
    // A near miss says little, since a planner's last bytes depend on more than the plan's size.
    constexpr double kClearMiss = 1.02;
    const bool misses = !trial.fits() && (trial.fullness == 0 || trial.fullness > kClearMiss);
    if (misses && needs_no_less_memory(other.plan, known.plan)) other.is_open = false;
    if (trial.outcome.seconds == 0) return;
    const double apart = distance(known.plan, other.plan);
    other.time_distance = std::min(other.time_distance, apart);
    const double weight = std::pow(apart + 0.1, -3);
    other.time_error += weight * std::log(trial.outcome.seconds / known.sketched_seconds);
    other.time_weight += weight;
    if (apart >= other.memory_distance) return;
    other.memory_distance = apart;
    // A program that fits the tiles takes what room there is, so it shows only that the sketch was not too
    // low.
    const double scale = trial.fullness / known.sketched_fullness;
    other.memory_scale =
        trial.fits() && trial.is_fullest_on_tiles ? std::min(other.memory_scale, scale) : scale;
  }

  const Entry* best_of(const Family& family) const {
    const auto merit = [&](const Entry& entry) {
      if (entry.is_open) return std::pair(1, promise(entry));
      if (!entry.trial) return std::pair(0, -sketch_.least_bytes(entry.plan));
      if (meets_goal(*entry.trial)) return std::pair(3, entry.trial->samples_per_second());
      return std::pair(2, -entry.trial->fullness);
    };
    const Entry* best = nullptr;
    for (const Entry& entry : entries_) {
      if (belongs(entry, family) && (best == nullptr || merit(entry) > merit(*best))) best = &entry;
    }
    return best;
  }

  std::string verdict_on(const Entry& entry, const std::vector<Entry*>& ranked) const {
    const auto bytes = [](double count) { return format_bytes(static_cast<Bytes>(count)); };
    if (entry.is_open) {
      return fmt::format("was not run; a rough estimate is {} samples/s",
                         traces::scaled(entry.samples() / entry.seconds()));
    }
    if (!entry.trial && sketch_.least_bytes(entry.plan) > sketch_.capacity_bytes()) {
      return fmt::format("does not fit: each chip must keep at least {}, and has {}",
                         bytes(sketch_.least_bytes(entry.plan)), bytes(sketch_.capacity_bytes()));
    }
    if (!entry.trial) return "a step takes too long, even at the peak rate";
    const traces::Outcome& outcome = entry.trial->outcome;
    if (outcome.status == traces::PointStatus::Failed) return "is refused: " + outcome.message;
    if (!entry.trial->fits()) return "does not fit: " + outcome.message;
    if (ranked.empty() || !is_quick(outcome.seconds))
      return "a step takes " + traces::scaled(outcome.seconds, "s");
    return fmt::format(
        "reaches {} of the best; its largest cost is {}",
        traces::percent(entry.trial->samples_per_second() / ranked[0]->trial->samples_per_second()),
        outcome.limit);
  }

  const JobSpec& spec_;
  const PlanSpace& space_;
  const Sketch& sketch_;
  PlanGoal goal_;
  std::vector<Entry> entries_;
  std::vector<Entry*> ran_;
  double best_ = 0;
  Index work_ = 0;
};

}  // namespace

PlanResults find_plans(const JobSpec& spec, const PlanGoal& goal) {
  const PlanSpace space(spec);
  const tiles::Target& target = space.job().target;
  if (goal.chips > graph::kMostPlannedChips)
    refuse("{} chips are asked for, and the limit is {}", goal.chips, graph::kMostPlannedChips);
  if (target.chips > 0 && goal.chips > target.chips)
    refuse("{} chips are asked for, and arch.chips is {}", goal.chips, target.chips);
  if (goal.chips > 1 && target.links.wire.bandwidth == 0)
    refuse("{} chips need links between them, and links.bandwidth is 0", goal.chips);
  const Sketch sketch(spec, space);
  PlanSearch search(spec, space, sketch, goal);
  if (search.is_empty()) {
    if (space.fewest_chips() > goal.chips)
      refuse("the plan keys that are set need {} chips, and {} are asked for", space.fewest_chips(),
             goal.chips);
    refuse(
        "no batch x micro-batches x replicas gives the global batch of {}: what is set leaves {} x {} x {}",
        goal.global_batch, space.chooses_batch() ? "any" : std::to_string(space.given().batch),
        spec.settings.contains("plan.micro_batches") ? std::to_string(space.given().micro_batches) : "any",
        spec.settings.contains("plan.replicas") ? std::to_string(space.given().replicas) : "any");
  }
  search.seek_best();
  if (const std::optional<std::string> refusal = search.refusal()) refuse("{}", *refusal);
  return search.results();
}

std::optional<FoundPlan> find_fewest_chips(JobSpec spec, PlanGoal goal) {
  // More chips seldom mend what so many times the least that could do have not.
  constexpr int kMostDoublingsRun = 5;
  if (load_target(spec.arch, spec.settings).chips > 0) spec.settings["arch.chips"] = "0";
  const PlanSpace space(spec);
  if (space.job().target.links.wire.bandwidth == 0) return std::nullopt;
  const Sketch sketch(spec, space);
  std::optional<FoundPlan> found;
  int failing = goal.chips;
  for (int failures = 0; found ? found->outcome.chips > failing + 1
                               : failing < graph::kMostPlannedChips && failures < kMostDoublingsRun;) {
    goal.chips = found ? std::midpoint(failing, found->outcome.chips)
                       : std::min(2 * failing, graph::kMostPlannedChips);
    PlanSearch search(spec, space, sketch, goal);
    search.seek_any();
    const PlanResults results = search.results();
    if (results.candidates.empty()) {
      failing = goal.chips;
      failures += results.plans_run > 0 ? 1 : 0;
    } else {
      found =
          std::ranges::min(results.candidates, {}, [](const FoundPlan& plan) { return plan.outcome.chips; });
    }
  }
  return found;
}

}  // namespace tilesim::sim
