#include "compiler/passes/parallel/parallel.hpp"
#include "exchange/topology.hpp"
#include "kernels/traffic/traffic.hpp"

namespace tilesim::compiler {

void count_chips(Model& model, const tiles::Target& target) {
  constexpr Index kMostChips = 16384;
  PlanOptions& plan = model.plan;
  if (const int named = static_cast<int>(plan.stage_starts.size()) + 1; named > 1) {
    if (plan.stages > 1 && plan.stages != named)
      refuse("plan.stage_starts makes {} stages, and plan.stages is {}", named, plan.stages);
    plan.stages = named;
  }
  const int asked = plan.replicas;
  for (const Node& node : model.graph.nodes()) {
    const int spanned = chips_spanned(*node.op);
    if (asked > 1 && spanned > asked) {
      refuse("{}: the traffic spans {} chips, and plan.replicas is {}",
             model.graph.place_of(node.origin.layer), spanned, asked);
    }
    plan.replicas = std::max(plan.replicas, spanned);
  }
  const Index chips = Index{plan.replicas} * plan.stages;
  if (chips > (target.chips > 0 ? target.chips : kMostChips)) {
    refuse("the plan needs {} chips ({} replicas x {} stages), and {}", chips, plan.replicas, plan.stages,
           target.chips > 0 ? fmt::format("arch.chips is {}", target.chips)
                            : fmt::format("the limit is {}", kMostChips));
  }
  // Refuses links that cannot join them before any time goes into compiling.
  if (chips > 1) exchange::Topology(target.links, std::max(target.chips, static_cast<int>(chips)));
}

}  // namespace tilesim::compiler
