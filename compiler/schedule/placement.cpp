#include "compiler/schedule/placement.hpp"

#include "base/suggest.hpp"
#include "compiler/lowering/prefetch.hpp"
#include "compiler/lowering/repeats.hpp"
#include "compiler/lowering/schedule_lowering.hpp"
#include "compiler/schedule/explanation.hpp"
#include "compiler/schedule/forms.hpp"

namespace tilesim::compiler {
namespace {

/// This bounds the time to the verdict that a model does not fit. Assumed.
constexpr int kMostAttempts = 10;
/// So do this many attempts in a row that come no closer.
constexpr int kMostVainAttempts = 3;

/// Each layer takes as long as the busier of the tiles and the DMA engine.
void add_expectations(const tiles::Target& target, Stage& stage) {
  const tiles::LoadedProgram& loaded = stage.loaded;
  const std::vector<Index> runs = count_runs(loaded.program);
  const std::vector<std::span<const int>> layers = layers_of_steps(loaded.program);
  std::map<int, std::pair<double, double>> busy;
  for (std::size_t step = 0; step < runs.size(); ++step) {
    const tiles::StepPrice& price = loaded.pricing.steps[step];
    const double each = static_cast<double>(runs[step]) / static_cast<double>(layers[step].size());
    const double work = each * static_cast<double>(step_cycles(price, target));
    const double dma = price.bus_bytes > 0 ? each * dma_cycles(target, price.bus_bytes) : 0;
    if (work + dma == 0) continue;
    for (const int layer : layers[step]) {
      busy[layer].first += work;
      busy[layer].second += dma;
    }
  }
  for (const auto& [layer, cycles] : busy)
    stage.expected_cycles += stage.layer_cycles[layer] = std::max(cycles.first, cycles.second);
}

std::pair<Candidate, Stage> lower_until_it_fits(const Problem& problem, Search& search) {
  const PlacementJob& job = problem.job;
  std::optional<std::pair<Candidate, Stage>> closest;
  const auto peak = [](const Stage& stage) { return stage.loaded.allocation.peak_tile_bytes(); };
  for (int attempt = 0, setbacks = 0; attempt < kMostAttempts && setbacks < kMostVainAttempts; ++attempt) {
    Candidate candidate = search.best();
    Stage stage = lower_schedule(problem, candidate.schedule(), [&](double done) {
      if (attempt == 0) job.progress(0.6 + 0.3 * done);
    });
    stage.loaded = load_program(std::move(stage.loaded.program), job.target, job.keep_addresses);
    const bool is_last = peak(stage) <= job.target.tcm.size || !search.rule_out(candidate, stage.loaded);
    const bool is_closer = !closest || peak(stage) < peak(closest->second);
    setbacks = is_closer ? 0 : setbacks + 1;
    if (is_closer) closest.emplace(std::move(candidate), std::move(stage));
    if (is_last) break;
  }
  return *std::move(closest);
}

}  // namespace

Placement placement_of(const PlanOptions& plan, const tiles::Target& target) {
  const auto placement = plan.placement.value_or(
      static_cast<Placement>(choose("placement", target.default_placement, {"tcm", "main", "auto"})));
  if (target.main.size > 0 && target.main.bandwidth > 0) return placement;
  if (placement == Placement::Main) refuse("plan.placement is main, but {} has no main memory", target.name);
  return Placement::Tcm;
}

Stage place_and_lower(const PlacementJob& asked) {
  PlanOptions plan = asked.plan;
  plan.placement = placement_of(asked.plan, asked.target);
  const PlacementJob job{asked.graph, asked.target, plan, asked.keep_addresses, asked.progress};
  job.progress(0);
  TaskGraph graph = find_tasks(job);
  fold_repeats(job, graph);
  Fronts fronts(job);
  Problem problem{job, graph, fronts};
  Options options(problem);
  choose_forms(problem, options);
  Search search(problem, options);
  auto [candidate, stage] = lower_until_it_fits(problem, search);
  if (!problem.is_all_on_tiles()) overlap_transfers(stage.loaded, job.target, job.keep_addresses);
  add_expectations(job.target, stage);
  stage.decisions = explain(problem, candidate, stage.loaded);
  return std::move(stage);
}

}  // namespace tilesim::compiler
