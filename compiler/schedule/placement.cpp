#include "compiler/schedule/placement.hpp"

#include "base/suggest.hpp"
#include "compiler/schedule/explanation.hpp"
#include "compiler/schedule/forms.hpp"
#include "compiler/schedule/on_tiles.hpp"
#include "compiler/schedule/with_main_memory.hpp"

namespace tilesim::compiler {

Placement placement_of(const PlanOptions& plan, const tiles::Target& target) {
  const auto placement = plan.placement.value_or(
      static_cast<Placement>(choose("placement", target.default_placement, {"tcm", "main", "auto"})));
  if (target.main.size > 0 && target.main.bandwidth > 0) return placement;
  if (placement == Placement::Main) refuse("plan.placement is main, but {} has no main memory", target.name);
  return Placement::Tcm;
}

Stage place_and_lower(const PlacementJob& asked) {
  const Placement placement = placement_of(asked.plan, asked.target);
  PlanOptions plan = asked.plan;
  plan.placement = placement;
  const PlacementJob job{asked.graph, asked.target, plan, asked.keep_addresses, asked.progress};
  const TaskGraph graph = find_tasks(job);
  Fronts fronts(job);
  const Problem problem{job, graph, fronts,
                        job.target.tcm.size - job.target.tcm.reserved - job.target.tiles.code.stack_bytes};
  Placed placed;
  if (placement == Placement::Tcm) {
    Prober prober(problem);
    placed.schedule.forms = choose_forms(problem, prober);
    placed.stage = place_on_tiles(problem, placed.schedule.forms);
  } else {
    placed = place_with_main_memory(problem, placement);
  }
  placed.stage.decisions = explain(problem, placement, placed.schedule, placed.stage.loaded);
  for (const Group& group : placed.schedule.groups) {
    const int layer = job.graph.nodes()[problem.task(group.last).node].origin.layer;
    if (!group.fits && layer >= 0) placed.stage.blocked_layers.push_back(layer);
  }
  return std::move(placed.stage);
}

}  // namespace tilesim::compiler
