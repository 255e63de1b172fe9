#include "compiler/schedule/with_main_memory.hpp"

#include <limits>
#include <map>
#include <set>

#include "compiler/schedule/forms.hpp"
#include "compiler/schedule/grouping.hpp"
#include "compiler/schedule/overlap.hpp"
#include "compiler/schedule/residency.hpp"
#include "compiler/schedule/schedule_lowering.hpp"

namespace tilesim::compiler {
namespace {

constexpr double kDoesNotFit = std::numeric_limits<double>::infinity();
constexpr int kMostRetries = 6;
/// The shares of the TCM that are tried as room for strips.
constexpr std::array kWorkingShares{0.25, 0.5};
/// Up to this many tasks, single choices are also changed and the programs compared.
constexpr std::size_t kMostTasksRefined = 16;
constexpr int kMostTilesRefined = 64;
/// The steps that all those programs may have together.
constexpr Index kStepsForRefining = 20'000;
/// Estimating a schedule takes the host about as long as lowering this many steps.
constexpr Index kStepsForEstimating = 50;
/// A schedule is lowered only if its estimate is below this multiple of the best one's.
constexpr double kPromising = 1.25;

Bytes peak_of(const Placed& placed) { return placed.stage.loaded.allocation.peak_tile_bytes(); }

bool is_better(const Placed& a, const Placed& b) {
  return std::pair(a.cycles, peak_of(a)) < std::pair(b.cycles, peak_of(b));
}

Schedule complete(const Problem& problem, Prober& prober, std::vector<int> forms, Residency residency,
                  bool chains = true) {
  std::vector<Group> groups = choose_groups(problem, prober, forms, residency, chains);
  return {std::move(forms), std::move(residency), std::move(groups)};
}

/// Infinite if some group does not fit.
double estimate_of(const Schedule& schedule) {
  double cycles = 0;
  for (const Group& group : schedule.groups) cycles += group.cycles;
  return cycles;
}

Placed place(const Problem& problem, Schedule schedule) {
  const PlacementJob& job = problem.job;
  Placed placed;
  placed.schedule = std::move(schedule);
  placed.cycles = kDoesNotFit;
  placed.stage = lower_schedule(problem, placed.schedule);
  tiles::LoadedProgram& loaded = placed.stage.loaded;
  loaded = load_program(std::move(loaded.program), job.target, job.keep_addresses);
  if (!loaded.allocation.fits(job.target)) return placed;
  overlap_transfers(loaded, job.target, job.keep_addresses);
  placed.cycles = expected_cycles(loaded, job.target);
  return placed;
}

bool cuts_and_keeps_alike(const Schedule& a, const Schedule& b) {
  return a.residency == b.residency &&
         std::ranges::equal(a.groups, b.groups, {}, &Group::strips, &Group::strips);
}

/// The search counts neither code, nor gaps, nor uneven tiles. Where they overflow, it is told of less room.
Placed fit(Problem& problem, const std::function<Schedule()>& search) {
  const Bytes capacity = problem.capacity;
  const Bytes size = problem.job.target.tcm.size;
  Schedule latest = search();
  Placed best = place(problem, latest);
  Bytes peak = peak_of(best);
  for (int retry = 0;
       retry < kMostRetries && peak > size && std::ranges::all_of(best.schedule.groups, &Group::fits);
       ++retry) {
    problem.capacity -= std::clamp(peak - size, (capacity << retry) / 64,
                                   std::max<Bytes>(problem.capacity / 2, (capacity << retry) / 64));
    if (problem.capacity <= 0) break;
    const Schedule before = std::exchange(latest, search());
    if (retry + 1 < kMostRetries && cuts_and_keeps_alike(before, latest)) continue;
    Placed next = place(problem, latest);
    peak = peak_of(next);
    if (is_better(next, best)) best = std::move(next);
  }
  problem.capacity = capacity;
  return best;
}

/// Another form for a task, or the opposite for one of a buffer's waits.
using Change = std::function<void(Schedule&)>;

std::vector<Change> list_changes(const TaskGraph& graph) {
  std::vector<Change> changes;
  for (std::size_t task = 0; task < graph.tasks.size(); ++task) {
    const int forms = static_cast<int>(graph.tasks[task].forms.size());
    for (int shift = 1; shift < forms; ++shift) {
      changes.emplace_back(
          [=](Schedule& schedule) { schedule.forms[task] = (schedule.forms[task] + shift) % forms; });
    }
  }
  for (std::size_t buffer = 0; buffer < graph.buffers.size(); ++buffer) {
    for (std::size_t use = graph.buffers[buffer].producer < 0 ? 1 : 0;
         use < graph.buffers[buffer].uses.size(); ++use) {
      changes.emplace_back([=](Schedule& schedule) { schedule.residency.kept[buffer][use].flip(); });
    }
  }
  return changes;
}

/// Tries every change to the fastest schedule whose changes are still untried, for as long as the budget
/// lasts. Slower schedules get their turn too, since two changes may pay where neither does alone.
void refine(const Problem& problem, Prober& prober, Placed& best) {
  const std::vector<Change> changes = list_changes(problem.graph);
  std::set tried{std::pair(best.schedule.forms, best.schedule.residency.kept)};
  std::multimap<double, Schedule> open{{best.cycles, best.schedule}};
  for (Index budget = kStepsForRefining; budget > 0 && !open.empty();) {
    const Schedule from = std::move(open.extract(open.begin()).mapped());
    for (const Change& change : changes) {
      Schedule changed = from;
      change(changed);
      for (int buffer = 0; buffer < std::ssize(changed.residency.kept); ++buffer) {
        std::vector<bool>& kept = changed.residency.kept[buffer];
        for (std::size_t use = 0; use < kept.size(); ++use)
          kept[use] = kept[use] && can_keep(problem, changed.forms, buffer, use);
      }
      if (budget <= 0 || !tried.emplace(changed.forms, changed.residency.kept).second) continue;
      budget -= kStepsForEstimating;
      changed = complete(problem, prober, changed.forms, changed.residency);
      if (!(estimate_of(changed) < kPromising * estimate_of(best.schedule))) {
        open.emplace(kDoesNotFit, std::move(changed));
        continue;
      }
      Placed other = place(problem, changed);
      budget -= std::ssize(other.stage.loaded.program.steps);
      open.emplace(other.cycles, std::move(changed));
      if (other.cycles < best.cycles) best = std::move(other);
    }
  }
}

}  // namespace

std::optional<Placed> place_as(const Problem& problem, Prober& prober, std::vector<int> forms,
                               Residency residency) {
  Schedule schedule = complete(problem, prober, std::move(forms), std::move(residency));
  if (estimate_of(schedule) == kDoesNotFit) return std::nullopt;
  return place(problem, std::move(schedule));
}

Placed place_with_main_memory(Problem problem, Placement placement) {
  Prober prober(problem);
  const std::vector<int> forms = choose_forms(problem, prober);
  const auto all_in_main = [&](bool chains) {
    return fit(problem,
               [&] { return complete(problem, prober, forms, nothing_resident(problem.graph), chains); });
  };
  if (placement == Placement::Main) return all_in_main(false);

  std::optional<Placed> best;
  for (const double share : kWorkingShares) {
    const auto residency = [&] { return choose_residency(problem, prober, forms, share); };
    if (best && best->cycles < kDoesNotFit && residency() == best->schedule.residency) continue;
    Placed placed = fit(problem, [&] { return complete(problem, prober, forms, residency()); });
    if (!best || is_better(placed, *best)) best = std::move(placed);
  }
  if (best->cycles == kDoesNotFit) {
    if (Placed placed = all_in_main(true); is_better(placed, *best)) best = std::move(placed);
  }
  const bool is_dear = best->cycles < kDoesNotFit && problem.job.target.tiles.count > kMostTilesRefined;
  if (problem.graph.tasks.size() <= kMostTasksRefined && !is_dear) refine(problem, prober, *best);
  return *std::move(best);
}

}  // namespace tilesim::compiler
