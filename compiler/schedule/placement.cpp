#include "compiler/schedule/placement.hpp"

#include <bit>

#include "base/suggest.hpp"
#include "compiler/cost/program_time.hpp"
#include "compiler/lowering/repeats.hpp"
#include "compiler/lowering/schedule_lowering.hpp"
#include "compiler/schedule/explanation.hpp"
#include "compiler/schedule/forms.hpp"
#include "compiler/schedule/prefetch.hpp"
#include "compiler/schedule/shared_memory.hpp"

namespace tilesim::compiler {
namespace {

void add_expectations(const tiles::Target& target, Stage& stage) {
  const std::vector<double> spent = time_program(stage.loaded.program, stage.loaded.pricing, target);
  const std::vector<std::span<const int>> layers = layers_of_steps(stage.loaded.program);
  for (std::size_t step = 0; step < spent.size(); ++step) {
    if (spent[step] == 0) continue;
    stage.expected_cycles += spent[step];
    for (const int layer : layers[step])
      stage.layer_cycles[layer] += spent[step] / static_cast<double>(layers[step].size());
  }
}

/// First how far it overflows, and then how long it takes.
std::pair<Bytes, double> rank(const Stage& stage, const tiles::Target& chip) {
  return {std::max(stage.loaded.allocation.peak_tile_bytes(), chip.tcm.size), stage.expected_cycles};
}

/// The fastest program that fits, or else the one that comes closest.
std::pair<Candidate, Stage> try_candidates(const Problem& problem, Search& search,
                                           const tiles::Target& chip) {
  const PlacementJob& job = problem.job;
  std::optional<std::pair<Candidate, Stage>> best;
  while (std::optional<Candidate> candidate = search.next()) {
    Stage stage = lower_schedule(problem, candidate->schedule(), [&](double done) {
      if (!best) job.progress(0.6 + 0.3 * done);
    });
    if (job.plan.placement == Placement::Auto) use_shared_memory(stage.loaded.program, chip);
    stage.loaded = load_program(std::move(stage.loaded.program), chip, job.keep_addresses);
    if (!problem.is_all_on_tiles()) overlap_transfers(stage.loaded, chip, job.keep_addresses);
    add_expectations(chip, stage);
    search.learn(*candidate, stage);
    if (!best || rank(stage, chip) < rank(best->second, chip))
      best.emplace(*std::move(candidate), std::move(stage));
  }
  best->second.steps_lowered = search.steps_lowered();
  return *std::move(best);
}

Stage plan_stage(const PlacementJob& job, const tiles::Target& chip, PlanningMemo& memo) {
  PlanningMemo::OnTiles& known = memo.by_tile_count[job.target.tiles.count];
  TaskGraph graph = find_tasks(job);
  fold_repeats(job, graph);
  Fronts fronts(job, known.fronts);
  Problem problem{job, graph, fronts};
  Options options(problem, known.options);
  choose_forms(problem, options);
  Search search(problem, options);
  auto [candidate, stage] = try_candidates(problem, search, chip);
  stage.decisions = explain(problem, candidate, stage.loaded);
  return std::move(stage);
}

constexpr int kFewTiles = 16;

/// On a small mesh, the next count that ops divide well: 4, 5, 6 or 7 times a power of two.
int next_fewer(int tiles, const tiles::Target& chip) {
  if (!chip.fabric.mesh || tiles <= kFewTiles) return tiles - 1;
  const int step = static_cast<int>(std::bit_floor(static_cast<unsigned>(tiles - 1))) / 4;
  return (tiles - 1) / step * step;
}

/// Among few tiles, each further one changes how everything divides, and on a small mesh where it lies. And
/// what all but fits may fit if it is cut otherwise. The constants are assumed.
bool may_gain_on(int tiles, int setbacks, const Stage& best, const tiles::Target& chip) {
  constexpr int kMostSetbacks = 3;
  constexpr int kMostTilesRounded = 256;
  constexpr Index kMostStepsRounded = 2000;
  constexpr double kLeastShareOfWork = 0.75;  // That remains when fewer tiles share it.
  constexpr double kBoundByDma = 0.9;
  constexpr double kNearMiss = 1.03;
  constexpr Index kMostStepsOfNearMisses = 2000;
  const auto& [program, pricing, allocation] = best.loaded;
  if (tiles == 0) return false;
  if (allocation.peak_tile_bytes() > chip.tcm.size) {
    return !chip.fabric.mesh &&
           static_cast<double>(allocation.peak_tile_bytes()) <
               kNearMiss * static_cast<double>(chip.tcm.size) &&
           (chip.tiles.count - tiles) * std::max<Index>(200, std::ssize(program.steps)) <=
               kMostStepsOfNearMisses;
  }
  const bool is_rounded = chip.fabric.mesh && chip.tiles.count <= kMostTilesRounded &&
                          std::ssize(program.steps) <= kMostStepsRounded;
  if (setbacks >= (chip.tiles.count <= kFewTiles ? kMostSetbacks : is_rounded ? 1 : 0)) return false;
  double work = 0;
  for (const traces::TileReport& tile : allocation.tiles) work += static_cast<double>(tile.compute_cycles);
  double moving = 0;
  const std::vector<Index> runs = count_runs(program);
  for (std::size_t step = 0; step < runs.size(); ++step) {
    if (pricing.steps[step].main_bytes > 0)
      moving += dma_time(chip, pricing.steps[step]).moving * static_cast<double>(runs[step]);
  }
  return kLeastShareOfWork * work / tiles < best.expected_cycles &&
         moving < kBoundByDma * best.expected_cycles;
}

}  // namespace

Placement placement_of(const PlanOptions& plan, const tiles::Target& target) {
  const auto placement = plan.placement.value_or(
      static_cast<Placement>(choose("placement", target.default_placement, {"tcm", "main", "auto"})));
  if (target.main.size > 0 && target.main.bandwidth > 0) return placement;
  if (placement == Placement::Main) refuse("plan.placement is main, but {} has no main memory", target.name);
  return Placement::Tcm;
}

Stage place_and_lower(const PlacementJob& asked, PlanningMemo& memo) {
  PlanOptions plan = asked.plan;
  plan.placement = placement_of(asked.plan, asked.target);
  asked.progress(0);
  Stage best =
      plan_stage({asked.graph, asked.target, plan, asked.keep_addresses, asked.progress}, asked.target, memo);
  tiles::Target fewer = asked.target;
  for (int setbacks = 0;
       may_gain_on(fewer.tiles.count = next_fewer(fewer.tiles.count, fewer), setbacks, best, asked.target);) {
    Stage other =
        plan_stage({asked.graph, fewer, plan, asked.keep_addresses, [](double) {}, asked.target.tiles.count},
                   asked.target, memo);
    setbacks = rank(other, asked.target) < rank(best, asked.target) ? 0 : setbacks + 1;
    other.steps_lowered = best.steps_lowered += other.steps_lowered;
    if (setbacks == 0) best = std::move(other);
  }
  return best;
}

}  // namespace tilesim::compiler
