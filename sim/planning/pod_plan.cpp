#include "sim/planning/pod_plan.hpp"

#include <bit>
#include <set>

#include "kernels/experts/experts.hpp"

namespace tilesim::sim {
namespace {

constexpr int kMostSharingChips = 256;
constexpr int kMostStagesTried = 64;
constexpr Index kLargestBatch = 1024;
constexpr Index kMostMicroBatches = 64;

Index rows_of(const graph::Graph& graph) {
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) {
    const graph::TensorInfo& info = graph.info(id);
    if (info.role == graph::Role::Input && !info.type.shape.empty())
      return std::max<Index>(1, info.type.shape[0]);
  }
  return 1;
}

std::vector<Index> divisors_of(Index number) {
  std::set<Index> divisors;
  for (Index divisor = 1; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) divisors.insert({divisor, number / divisor});
  }
  return {divisors.begin(), divisors.end()};
}

/// Up to `most`: the divisors of the machine's chips, the powers of two, and every number up to `all_to`.
std::vector<int> counts_to_try(int chips, int most, int all_to = 1) {
  std::vector<int> counts;
  for (int count = 1; count <= std::min(chips, most); ++count) {
    if (count <= all_to || chips % count == 0 || std::has_single_bit(static_cast<unsigned>(count)))
      counts.push_back(count);
  }
  return counts;
}

/// A file may leave its batch open, since the search chooses one.
Job load_at_any_batch(JobSpec spec) {
  try {
    return load_job(spec);
  } catch (const InputError& error) {
    if (!spec.shapes.empty() || !spec.settings.emplace("model.batch", "1").second) throw;
    try {
      return load_job(spec);
    } catch (const InputError&) {
      throw error;
    }
  }
}

}  // namespace

PlanSpace::PlanSpace(const JobSpec& spec) : job_(load_at_any_batch(spec)), settings_(spec.settings) {
  graph::PlanOptions plan = job_.model.plan;
  if (!plan.stage_starts.empty()) plan.stages = static_cast<int>(plan.stage_starts.size()) + 1;
  const int recomputed = plan.keep_products ? PodPlan::kButProducts : PodPlan::kAll;
  const int state = plan.shard_optimizer ? PodPlan::kOptimizer : PodPlan::kNoState;
  given_ = {plan.replicas,
            plan.tensor_parallel,
            plan.context_parallel,
            plan.expert_parallel,
            plan.programs(),
            rows_of(job_.model.graph),
            plan.micro_batches,
            plan.recompute ? recomputed : PodPlan::kNothing,
            plan.shard_weights ? PodPlan::kWeights : state};
  chooses_batch_ = std::ranges::count(job_.model.parameters, "batch") > 0 &&
                   !settings_.contains("model.batch") && spec.shapes.empty();
}

Index PlanSpace::fewest_chips() const {
  Index chips = chooses_stages() ? 1 : given_.stages;
  for (const auto& [key, count] : {std::pair("replicas", given_.replicas),
                                   {"tensor_parallel", given_.tensor},
                                   {"context_parallel", given_.context},
                                   {"expert_parallel", given_.expert}})
    chips = checked_mul(chips, is_open(key) ? 1 : count);
  return chips;
}

std::vector<PodPlan> PlanSpace::layouts(const PlanGoal& goal) const {
  constexpr int kEveryCountTo = 8;
  const auto either = [](bool open, const std::vector<int>& counts, int fixed) {
    return open ? counts : std::vector{fixed};
  };
  const std::vector<int> sharing = counts_to_try(goal.chips, kMostSharingChips);
  std::vector<int> of_experts = sharing;
  std::erase_if(of_experts, [experts = std::max<Index>(1, kernels::divisible_experts(job_.model.graph))](
                                int count) { return experts % count != 0; });
  const int most_stages = std::min(kMostStagesTried, static_cast<int>(job_.model.graph.layers().size()));
  std::vector<PodPlan> found;
  for (const int stages :
       either(chooses_stages(), counts_to_try(goal.chips, most_stages, kEveryCountTo), given_.stages)) {
    for (const int context : either(is_open("context_parallel"), sharing, given_.context)) {
      for (const int expert : either(is_open("expert_parallel"), of_experts, given_.expert)) {
        for (const int tensor : either(is_open("tensor_parallel"), sharing, given_.tensor)) {
          const auto most = static_cast<int>(goal.chips / (Index{stages} * context * expert * tensor));
          // Replicas that only infer never meet, so more of them never lose.
          const bool tries_fewer = job_.model.training || goal.global_batch > 0;
          std::vector<int> copies =
              tries_fewer ? counts_to_try(most, most, kEveryCountTo) : std::vector{most};
          for (const Index divisor : divisors_of(goal.global_batch)) {
            if (divisor < most && std::ranges::count(copies, divisor) == 0)
              copies.push_back(static_cast<int>(divisor));
          }
          for (const int replicas : either(is_open("replicas"), copies, given_.replicas)) {
            if (replicas >= 1 && replicas <= most)
              found.push_back({replicas, tensor, context, expert, stages});
          }
        }
      }
    }
  }
  return found;
}

std::vector<std::pair<Index, Index>> PlanSpace::batches(const PlanGoal& goal, const PodPlan& layout) const {
  std::vector<std::pair<Index, Index>> found;
  const auto add = [&](Index batch, Index micro_batches) {
    if ((chooses_batch_ || batch == given_.batch) &&
        (is_open("micro_batches") || micro_batches == given_.micro_batches))
      found.emplace_back(batch, micro_batches);
  };
  if (goal.global_batch > 0) {
    constexpr Index kMostTurns = 65536;
    if (goal.global_batch % layout.replicas != 0) return {};
    const Index rows = goal.global_batch / layout.replicas;
    for (const Index turns : divisors_of(rows)) {
      if (turns <= kMostTurns) add(rows / turns, turns);
    }
    return found;
  }
  std::set<Index> sizes{given_.batch};
  std::set<Index> turns{1, kMostMicroBatches};
  for (Index power = 1; power <= kLargestBatch; power *= 2) {
    sizes.insert({power, std::min(kLargestBatch, power * 3 / 2), std::min(kLargestBatch, power * 5 / 4)});
    // More turns never lose, unless a step's time is bounded or each has a cache of its own.
    if (power < kMostMicroBatches && (goal.max_seconds > 0 || (layout.stages > 1 && !job_.model.training)))
      turns.insert(power);
  }
  if (!is_open("micro_batches")) turns = {given_.micro_batches};
  for (const Index count : turns) {
    for (const Index size : sizes) add(size, count);
  }
  return found;
}

std::vector<PodPlan> PlanSpace::list(const PlanGoal& goal) const {
  const bool trains = job_.model.training.has_value();
  const auto is_allowed = [&](const PodPlan& plan) {
    const bool recompute_is_open = trains && is_open("recompute");
    const bool shards_weights = plan.shared == PodPlan::kWeights;
    if (!recompute_is_open && plan.recompute != given_.recompute) return false;
    if (!is_open("shard_weights") && shards_weights != (given_.shared == PodPlan::kWeights)) return false;
    if (!is_open("shard_optimizer") && !shards_weights &&
        (plan.shared == PodPlan::kOptimizer) != job_.model.plan.shard_optimizer)
      return false;
    const bool is_forced =
        plan.shared != PodPlan::kNoState && !is_open(shards_weights ? "shard_weights" : "shard_optimizer");
    return plan.shared == PodPlan::kNoState || is_forced || (trains && plan.replicas > 1);
  };
  std::vector<PodPlan> plans;
  for (PodPlan plan : layouts(goal)) {
    for (const auto& rows : batches(goal, plan)) {
      std::tie(plan.batch, plan.micro_batches) = rows;
      for (plan.recompute = PodPlan::kNothing; plan.recompute <= PodPlan::kAll; ++plan.recompute) {
        for (plan.shared = PodPlan::kNoState; plan.shared <= PodPlan::kWeights; ++plan.shared) {
          if (is_allowed(plan)) plans.push_back(plan);
        }
      }
    }
  }
  return plans;
}

Settings PlanSpace::settings_for(const PodPlan& plan) const {
  constexpr std::array kRecomputeWords{"false", "products", "true"};
  const graph::PlanOptions& file = job_.model.plan;
  Settings settings = settings_;
  const auto set = [&](const char* key, bool differs, const auto& value) {
    if (differs) settings.try_emplace(key, fmt::format("{}", value));
  };
  set("model.batch", chooses_batch_, plan.batch);
  set("plan.replicas", true, plan.replicas);
  set("plan.tensor_parallel", plan.tensor * given_.tensor > 1, plan.tensor);
  set("plan.context_parallel", plan.context * given_.context > 1, plan.context);
  set("plan.expert_parallel", plan.expert * given_.expert > 1, plan.expert);
  set("plan.stages", chooses_stages() && plan.stages * given_.stages > 1, plan.stages);
  set("plan.stage_starts", chooses_stages() && !file.stage_starts.empty(), "[]");
  set("plan.stage_chips", chooses_stages() && !file.stage_chips.empty(), "[]");
  set("plan.micro_batches", plan.micro_batches * given_.micro_batches > 1, plan.micro_batches);
  set("plan.recompute", plan.recompute + given_.recompute > 0, kRecomputeWords.at(plan.recompute));
  set("plan.shard_optimizer", plan.shared == PodPlan::kOptimizer || file.shard_optimizer,
      plan.shared == PodPlan::kOptimizer);
  set("plan.shard_weights", plan.shared == PodPlan::kWeights || file.shard_weights,
      plan.shared == PodPlan::kWeights);
  return settings;
}

}  // namespace tilesim::sim
