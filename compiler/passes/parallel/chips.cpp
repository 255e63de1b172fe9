#include "base/words.hpp"
#include "compiler/passes/parallel/parallel.hpp"
#include "exchange/topology.hpp"
#include "kernels/experts/experts.hpp"
#include "kernels/traffic/traffic.hpp"

namespace tilesim::compiler {
namespace {

void settle_stages(PlanOptions& plan) {
  const auto settle = [&](const char* key, std::size_t stages) {
    if (plan.stages > 1 && std::cmp_not_equal(plan.stages, stages))
      refuse("plan.{} makes {} stages, and plan.stages is {}", key, stages, plan.stages);
    plan.stages = static_cast<int>(stages);
  };
  if (!plan.stage_starts.empty()) settle("stage_starts", plan.stage_starts.size() + 1);
  if (plan.stage_chips.empty()) return;
  settle("stage_chips", plan.stage_chips.size());
  for (int chip = 0; chip < plan.programs(); ++chip) {
    if (std::ranges::count(plan.stage_chips, chip) == 0)
      refuse("plan.stage_chips leaves chip {} without a stage; number the chips from 0, with no gaps", chip);
  }
}

void settle_traffic(Model& model) {
  PlanOptions& plan = model.plan;
  const int asked = plan.replicas;
  for (const Node& node : model.graph.nodes()) {
    const int spanned = chips_spanned(*node.op);
    if (spanned > 1 && plan.shards() > 1)
      refuse("{}: traffic between chips cannot be divided over further chips",
             model.graph.place_of(node.origin.layer));
    if (asked > 1 && spanned > asked) {
      refuse("{}: the traffic spans {} chips, and plan.replicas is {}",
             model.graph.place_of(node.origin.layer), spanned, asked);
    }
    plan.replicas = std::max(plan.replicas, spanned);
  }
}

void check_experts(const Model& model) {
  const int chips = model.plan.expert_parallel;
  if (chips == 1) return;
  const Index experts = divisible_experts(model.graph);
  if (experts == 0) {
    refuse(
        "plan.expert_parallel is {}, and the model has 0 top_k_experts layers, so only 1 works; "
        "plan.tensor_parallel={} divides its weights over as many chips",
        chips, chips);
  }
  if (experts % chips == 0) return;
  Index below = std::min<Index>(chips, experts);
  while (experts % below != 0) --below;
  Index above = chips;
  while (above < experts && experts % above != 0) ++above;
  refuse("plan.expert_parallel is {}, which does not divide the {} experts; use {}{}", chips, experts, below,
         above <= experts ? fmt::format(" or {}", above) : "");
}

void check_chip_count(const PlanOptions& plan, const tiles::Target& target) {
  struct Factor {
    const char* key;
    Index count;
  };
  const std::array<Factor, 5> factors{{{"replicas", plan.replicas},
                                       {"stages", plan.programs()},
                                       {"tensor_parallel", plan.tensor_parallel},
                                       {"context_parallel", plan.context_parallel},
                                       {"expert_parallel", plan.expert_parallel}}};
  Index chips = 1;
  for (const Factor& factor : factors) chips = checked_mul(chips, factor.count);
  const Index available = target.chips > 0 ? target.chips : kMostPlannedChips;
  if (chips <= available) return;
  std::string product = fmt::format("{} replicas x {} stages", plan.replicas, plan.programs());
  std::vector<std::string> nearest;
  for (const Factor& factor : factors) {
    if (factor.count > 1 && &factor >= &factors[2])
      product += fmt::format(" x {} {}", factor.count, factor.key);
    if (const Index most = available / (chips / factor.count); most > 0)
      nearest.push_back(fmt::format("plan.{}={}", factor.key, most));
  }
  if (chips <= kMostPlannedChips) nearest.push_back(fmt::format("arch.chips={}", chips));
  refuse("the plan needs {} chips ({}), and {} {}{}{}", chips, product,
         target.chips > 0 ? "arch.chips is" : "the limit is", available,
         nearest.empty() ? "" : "; the nearest that work: ", join(nearest));
}

}  // namespace

void count_chips(Model& model, const tiles::Target& target) {
  const PlanOptions& plan = model.plan;
  settle_stages(model.plan);
  check_chip_count(plan, target);
  settle_traffic(model);
  check_chip_count(plan, target);
  check_experts(model);
  // Refuses links that cannot join them before any time goes into compiling.
  if (plan.chips() > 1) exchange::Topology(target.links, std::max(target.chips, plan.chips()));
}

}  // namespace tilesim::compiler
