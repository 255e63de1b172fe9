#include "compiler/schedule/placement.hpp"

#include "base/suggest.hpp"
#include "compiler/cost/program_time.hpp"
#include "compiler/lowering/prefetch.hpp"
#include "compiler/lowering/repeats.hpp"
#include "compiler/lowering/schedule_lowering.hpp"
#include "compiler/schedule/explanation.hpp"
#include "compiler/schedule/forms.hpp"
#include "compiler/schedule/shared_memory.hpp"

namespace tilesim::compiler {
namespace {

void add_expectations(const tiles::Target& target, Stage& stage) {
  const std::vector<double> spent = time_program(stage.loaded, target);
  const std::vector<std::span<const int>> layers = layers_of_steps(stage.loaded.program);
  for (std::size_t step = 0; step < spent.size(); ++step) {
    if (spent[step] == 0) continue;
    stage.expected_cycles += spent[step];
    for (const int layer : layers[step])
      stage.layer_cycles[layer] += spent[step] / static_cast<double>(layers[step].size());
  }
}

/// The fastest program that fits, or else the one that comes closest.
std::pair<Candidate, Stage> try_candidates(const Problem& problem, Search& search) {
  const PlacementJob& job = problem.job;
  std::optional<std::pair<Candidate, Stage>> best;
  const auto rank = [&](const Stage& stage) {
    return std::pair(std::max(stage.loaded.allocation.peak_tile_bytes(), job.target.tcm.size),
                     stage.expected_cycles);
  };
  while (std::optional<Candidate> candidate = search.next()) {
    Stage stage = lower_schedule(problem, candidate->schedule(), [&](double done) {
      if (!best) job.progress(0.6 + 0.3 * done);
    });
    if (job.plan.placement == Placement::Auto) use_shared_memory(stage.loaded.program, job.target);
    stage.loaded = load_program(std::move(stage.loaded.program), job.target, job.keep_addresses);
    if (!problem.is_all_on_tiles()) overlap_transfers(stage.loaded, job.target, job.keep_addresses);
    add_expectations(job.target, stage);
    search.learn(*candidate, stage);
    if (!best || rank(stage) < rank(best->second)) best.emplace(*std::move(candidate), std::move(stage));
  }
  return *std::move(best);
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
  auto [candidate, stage] = try_candidates(problem, search);
  stage.decisions = explain(problem, candidate, stage.loaded);
  return std::move(stage);
}

}  // namespace tilesim::compiler
