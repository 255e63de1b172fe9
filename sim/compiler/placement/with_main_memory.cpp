#include "sim/compiler/placement/with_main_memory.hpp"

#include <limits>

#include "sim/compiler/placement/forms.hpp"
#include "sim/compiler/placement/grouping.hpp"
#include "sim/compiler/placement/overlap.hpp"
#include "sim/compiler/placement/residency.hpp"
#include "sim/compiler/placement/schedule_lowering.hpp"

namespace tilesim::sim {
namespace {

constexpr double kDoesNotFit = std::numeric_limits<double>::infinity();
constexpr int kMostRetries = 6;
/// The shares of the TCM that are tried as room for strips.
constexpr std::array kWorkingShares{0.25, 0.5};
/// Up to this many tasks, single choices are also changed and the programs compared.
constexpr std::size_t kMostTasksRefined = 16;
constexpr std::size_t kMostStepsRefined = 2000;

Bytes peak_of(const Placed& placed) { return placed.stage.loaded.allocation.peak_tile_bytes(); }

bool is_better(const Placed& a, const Placed& b) {
  return std::pair(a.cycles, peak_of(a)) < std::pair(b.cycles, peak_of(b));
}

/// The allocator's gaps are known only afterwards, so the limit comes down until the program fits.
void overlap_within_tcm(const PlacementJob& job, tiles::LoadedProgram& loaded) {
  Bytes limit = job.target.tcm.size;
  for (int retry = 0; retry < kMostRetries; ++retry) {
    tiles::LoadedProgram overlapped = overlap_transfers(loaded, job.target, limit);
    overlapped.allocation =
        allocate(overlapped.program, overlapped.pricing.tiles, job.target, job.keep_addresses);
    if (overlapped.allocation.fits(job.target)) {
      loaded = std::move(overlapped);
      return;
    }
    limit -= std::max(overlapped.allocation.peak_tile_bytes() - job.target.tcm.size,
                      (job.target.tcm.size << retry) / 32);
  }
}

Placed place(const Problem& problem, Prober& prober, std::vector<int> forms, Residency residency,
             bool chains) {
  const PlacementJob& job = problem.job;
  Placed placed;
  placed.schedule = {std::move(forms), std::move(residency)};
  placed.cycles = kDoesNotFit;
  placed.schedule.groups =
      choose_groups(problem, prober, placed.schedule.forms, placed.schedule.residency, chains);
  placed.stage = lower_schedule(problem, placed.schedule);
  tiles::LoadedProgram& loaded = placed.stage.loaded;
  loaded = load_program(std::move(loaded.program), job.target, job.keep_addresses);
  if (!loaded.allocation.fits(job.target)) return placed;
  overlap_within_tcm(job, loaded);
  placed.cycles = expected_cycles(loaded, job.target);
  return placed;
}

/// The search counts neither code, nor gaps, nor uneven tiles. Where they overflow, it is told of less room.
template <typename Attempt>
Placed fit(Problem& problem, Attempt attempt) {
  const Bytes capacity = problem.capacity;
  const Bytes size = problem.job.target.tcm.size;
  Placed best = attempt();
  Bytes peak = peak_of(best);
  for (int retry = 0;
       retry < kMostRetries && peak > size && std::ranges::all_of(best.schedule.groups, &Group::fits);
       ++retry) {
    problem.capacity -= std::clamp(peak - size, (capacity << retry) / 64,
                                   std::max<Bytes>(problem.capacity / 2, (capacity << retry) / 64));
    if (problem.capacity <= 0) break;
    Placed next = attempt();
    peak = peak_of(next);
    if (is_better(next, best)) best = std::move(next);
  }
  problem.capacity = capacity;
  return best;
}

/// Changes one form or one wait in the TCM at a time, for as long as that gives a faster program.
void refine(const Problem& problem, Prober& prober, Placed& best) {
  const auto try_out = [&](const std::vector<int>& forms, Residency residency) {
    for (int buffer = 0; buffer < std::ssize(residency.kept); ++buffer) {
      std::vector<bool>& kept = residency.kept[buffer];
      for (std::size_t use = 0; use < kept.size(); ++use)
        kept[use] = kept[use] && can_keep(problem, forms, buffer, use);
    }
    Placed other = place(problem, prober, forms, std::move(residency), true);
    if (other.cycles >= best.cycles) return false;
    best = std::move(other);
    return true;
  };
  for (bool improved = true; std::exchange(improved, false);) {
    for (int task = 0; task < std::ssize(problem.graph.tasks); ++task) {
      for (int form = 0; form < std::ssize(problem.task(task).forms); ++form) {
        std::vector<int> forms = best.schedule.forms;
        if (std::exchange(forms[task], form) != form)
          improved = try_out(forms, best.schedule.residency) || improved;
      }
    }
    for (int buffer = 0; buffer < std::ssize(problem.graph.buffers); ++buffer) {
      for (std::size_t use = 0; use < problem.graph.buffers[buffer].uses.size(); ++use) {
        Residency residency = best.schedule.residency;
        residency.kept[buffer][use].flip();
        if (can_keep(problem, best.schedule.forms, buffer, use))
          improved = try_out(best.schedule.forms, residency) || improved;
      }
    }
  }
}

}  // namespace

Placed place_as(const Problem& problem, Prober& prober, std::vector<int> forms, Residency residency) {
  return place(problem, prober, std::move(forms), std::move(residency), true);
}

Placed place_with_main_memory(Problem problem, kernels::Placement placement) {
  Prober prober(problem);
  const std::vector<int> forms = choose_forms(problem, prober);
  const auto all_in_main = [&](bool chains) {
    return fit(problem,
               [&] { return place(problem, prober, forms, nothing_resident(problem.graph), chains); });
  };
  if (placement == kernels::Placement::Main) return all_in_main(false);

  std::optional<Placed> best;
  for (const double share : kWorkingShares) {
    const auto residency = [&] { return choose_residency(problem, prober, forms, share); };
    if (best && best->cycles < kDoesNotFit && residency() == best->schedule.residency) continue;
    Placed placed = fit(problem, [&] { return place(problem, prober, forms, residency(), true); });
    if (!best || is_better(placed, *best)) best = std::move(placed);
  }
  if (best->cycles == kDoesNotFit) {
    if (Placed placed = all_in_main(true); is_better(placed, *best)) best = std::move(placed);
  }
  const bool is_small = problem.graph.tasks.size() <= kMostTasksRefined &&
                        best->stage.loaded.program.steps.size() <= kMostStepsRefined;
  if (is_small) refine(problem, prober, *best);
  return *std::move(best);
}

}  // namespace tilesim::sim
