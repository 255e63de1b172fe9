#include "sim/planning/sketch.hpp"

#include <cmath>

#include "graph/op.hpp"
#include "kernels/collectives/link_steps.hpp"
#include "kernels/experts/experts.hpp"

namespace tilesim::sim {
namespace {

using graph::Role;
using graph::TensorId;

double real_bytes(const graph::Graph& graph, TensorId id) {
  return static_cast<double>(graph.info(id).type.bytes());
}

/// The model as it runs, with its experts written out. Returns their weights.
std::set<TensorId> keep_what_runs(compiler::Model& model) {
  std::vector<TensorId> roots;
  for (const std::string& name : model.outputs) roots.push_back(model.graph.get(name).id);
  if (model.training) roots.push_back(model.graph.get(model.training->loss).id);
  model.graph.prune(roots);
  return kernels::expand_experts(model.graph, 1, false);
}

bool is_product(const graph::Graph& graph, const graph::Node& node) {
  return node.op->space(graph.types(node.inputs)).value_or(graph::IterationSpace{}).sums_plainly;
}

}  // namespace

Sketch::Totals Sketch::total_up(const graph::Graph& graph) {
  Totals totals;
  std::vector<bool> is_fixed;
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    is_fixed.push_back(graph.info(id).role == Role::Weight || graph.info(id).role == Role::Constant);
    if (graph.info(id).role == Role::State) totals.cache_bytes += real_bytes(graph, id);
  }
  std::map<int, double> last_of_block;
  for (const graph::Node& node : graph.nodes()) {
    const auto fixed_inputs = std::ranges::count_if(node.inputs, [&](TensorId id) { return is_fixed[id]; });
    for (const TensorId output : node.outputs) is_fixed[output] = fixed_inputs == std::ssize(node.inputs);
    if (node.op->is_view() || node.outputs.empty() || is_fixed[node.outputs[0]]) continue;
    const double result = real_bytes(graph, node.outputs[0]);
    totals.result_bytes += result;
    last_of_block[node.origin.layer < 0 ? -1 : graph.layers()[node.origin.layer].block] = result;
    if (!is_product(graph, node)) continue;
    const auto flops =
        static_cast<double>(node.op->flops(graph.types(node.inputs), graph.types(node.outputs)));
    totals.product_flops += flops;
    totals.most_flops = std::max(totals.most_flops, flops);
    if (fixed_inputs == 0) continue;
    totals.product_bytes += result;
    totals.crossing_bytes += std::min(result, real_bytes(graph, node.inputs[0]));
  }
  totals.block_bytes = 2 * totals.result_bytes / std::max(1.0, static_cast<double>(last_of_block.size()));
  for (const auto& [block, bytes] : last_of_block) totals.block_bytes += bytes;
  return totals;
}

Sketch::Sketch(const JobSpec& spec, const PlanSpace& space)
    : target_(space.job().target),
      trains_(space.job().model.training.has_value()),
      uses_main_memory_(kernels::uses_main_memory(target_, space.job().model.plan)),
      first_batch_(space.given().batch) {
  compiler::Model model = space.job().model;
  const graph::Graph& graph = model.graph;
  const std::set<TensorId> experts = keep_what_runs(model);
  first_ = total_up(graph);
  std::set<TensorId> weights;
  for (const graph::Node& node : graph.nodes()) {
    nodes_ += node.op->is_view() ? 0 : static_cast<double>(node.op->turns(graph.types(node.inputs)));
    std::ranges::copy_if(node.inputs, inserter(weights, weights.end()),
                         [&](TensorId id) { return graph.info(id).role == Role::Weight; });
    if (!is_product(graph, node)) continue;
    ++products_;
    const memory::DType dtype = graph.info(node.inputs[0]).type.dtype;
    flops_per_second_ = std::max({flops_per_second_, peak_macs_per_cycle(target_.tiles, dtype, dtype),
                                  peak_macs_per_cycle(target_.tiles, dtype, model.plan.partials)});
  }
  flops_per_second_ = 2 * std::max(1.0, flops_per_second_) * target_.tiles.count * target_.clock;
  for (const TensorId id : weights) {
    const graph::TensorInfo& weight = graph.info(id);
    const Index elements = weight.type.shape.product();
    (experts.contains(id) ? expert_bytes_ : weight_bytes_) += static_cast<double>(std::min(
        weight.type.bytes(), bytes_of(model.plan.weight_dtype.value_or(weight.type.dtype), elements)));
    // Each kind of optimiser has as many moments as its number says.
    if (trains_ && weight.trainable && (uses_main_memory_ || !model.plan.offload_optimizer))
      state_bytes_ += static_cast<double>(static_cast<int>(model.training->optimizer) *
                                          bytes_of(model.training->state_dtype, elements));
  }
  capacity_bytes_ = static_cast<double>(target_.tcm.size * target_.tiles.count +
                                        (uses_main_memory_ ? target_.main.size : 0));
  if (!space.chooses_batch()) return;

  JobSpec larger = spec;
  larger.settings["model.batch"] = std::to_string(2 * first_batch_);
  compiler::Model doubled = load_job(larger).model;
  keep_what_runs(doubled);
  const Totals second = total_up(doubled.graph);
  for (const auto total : {&Totals::product_flops, &Totals::result_bytes, &Totals::product_bytes,
                           &Totals::crossing_bytes, &Totals::block_bytes, &Totals::cache_bytes})
    per_row_.*total = (second.*total - first_.*total) / static_cast<double>(first_batch_);
}

double Sketch::at_batch(const PodPlan& plan, double Totals::*total) const {
  return std::max(0.0, first_.*total + per_row_.*total * static_cast<double>(plan.batch - first_batch_));
}

double Sketch::weight_share(const PodPlan& plan) const {
  return (weight_bytes_ + expert_bytes_ / plan.expert) / std::max(1.0, weight_bytes_ + expert_bytes_) /
         plan.tensor / plan.stages;
}

double Sketch::least_bytes(const PodPlan& plan) const {
  const double weights =
      (weight_bytes_ + expert_bytes_) / (plan.shared == PodPlan::kWeights ? plan.replicas : 1);
  const double state = state_bytes_ / (plan.shared == PodPlan::kNoState ? 1 : plan.replicas);
  const double caches = at_batch(plan, &Totals::cache_bytes) * static_cast<double>(plan.micro_batches);
  return (weights + state) * weight_share(plan) + caches / plan.shards() / plan.stages;
}

double Sketch::least_seconds(const PodPlan& plan) const {
  // The first layers need no gradient of their input, and rounding moves the experts' work either way.
  const double passes = (trains_ ? 2 : 1) * (expert_bytes_ > 0 ? 0.5 : 1);
  const auto turns = static_cast<double>(std::max<Index>(plan.micro_batches, plan.stages));
  return passes * turns * at_batch(plan, &Totals::product_flops) / flops_per_second_ / plan.shards() /
         plan.stages;
}

double Sketch::likely_bytes(const PodPlan& plan) const {
  const double results = at_batch(plan, &Totals::result_bytes) / plan.shards();
  if (!trains_) return least_bytes(plan) + results / std::max(1.0, products_);
  const double of_blocks = std::min(results / 5, at_batch(plan, &Totals::block_bytes) / plan.shards());
  const std::array kept{0.8 * results, of_blocks + at_batch(plan, &Totals::product_bytes) / plan.shards(),
                        of_blocks};
  const double in_flight = static_cast<double>(std::min<Index>(plan.stages, plan.micro_batches));
  const double gradients =
      (weight_bytes_ + expert_bytes_) * weight_share(plan) * (plan.micro_batches > 1 ? 1 : 0.5);
  return least_bytes(plan) + kept.at(plan.recompute) * in_flight / plan.stages +
         gradients / (plan.shared == PodPlan::kWeights ? plan.replicas : 1);
}

double Sketch::likely_seconds(const PodPlan& plan) const {
  constexpr double kShareOfPeak = 0.7;
  constexpr double kCyclesPerNode = 1000;
  constexpr std::array kTrainingPasses{3.0, 3.2, 4.0};
  const double passes = trains_ ? kTrainingPasses.at(plan.recompute) : 1;
  const double chips = plan.shards() * plan.stages;
  const double weights = (weight_bytes_ + expert_bytes_) * weight_share(plan);
  const double near = target_.fabric.bytes_per_cycle * target_.tiles.count * target_.clock;
  const double far = uses_main_memory_ ? target_.main.bandwidth : near;
  const double work =
      std::max(at_batch(plan, &Totals::product_flops) / chips / (kShareOfPeak * flops_per_second_),
               (weights + at_batch(plan, &Totals::cache_bytes) / chips) / far) +
      at_batch(plan, &Totals::result_bytes) / chips / far +
      nodes_ / plan.stages * kCyclesPerNode / target_.clock;

  const exchange::LinkSpec& links = target_.links;
  const auto gathering = [&](double bytes, double count, int members) {
    const double start = static_cast<double>(links.collective_setup) +
                         std::sqrt(members) * static_cast<double>(links.setup + links.wire.latency);
    const bool has_axes = links.topology == exchange::TopologyKind::Torus;
    const double ways = 2 * (has_axes ? std::clamp<double>(std::log2(members) / 2, 1, links.axes) : 1);
    return members == 1 ? 0
                        : bytes * (members - 1) / members / (ways * links.wire.bandwidth) +
                              count * start / target_.clock;
  };
  const double crossing = at_batch(plan, &Totals::crossing_bytes) / plan.stages;
  const double meetings = products_ / plan.stages / 2;
  const double within = gathering(crossing * plan.tensor / plan.shards(), meetings, plan.tensor) +
                        gathering(crossing / plan.shards(), meetings, plan.context * plan.expert);
  // An engine hides about half of that.
  double turn = passes * (work + within * (links.engine ? 0.5 : 1));
  if (trains_) turn += gathering(2 * weights, 2 * meetings, plan.context * plan.expert);
  // Stashes are written and read, and so are the sums of the gradients.
  if (trains_ && plan.stages > 1) turn += 2 * at_batch(plan, &Totals::result_bytes) / chips / far;
  if (trains_ && plan.micro_batches > 1)
    turn += 2 * weights / (plan.shared == PodPlan::kWeights ? plan.replicas : 1) / far;
  double between_replicas = trains_ ? gathering(2 * weights, 2, plan.replicas) : 0;
  if (plan.shared == PodPlan::kWeights) {
    const double gathers = gathering(3 * weights, 6 * meetings, plan.replicas);
    turn = links.engine ? std::max(turn, gathers) + gathers / 10 : turn + gathers;
    between_replicas = 0;
  }
  const double update =
      2 * state_bytes_ * weight_share(plan) / (plan.shared == PodPlan::kNoState ? 1 : plan.replicas) / far;
  // Stages are cut between layers, so the slowest has about half a large one too much.
  const double largest = plan.stages * first_.most_flops / std::max(1.0, first_.product_flops);
  const double unevenness = plan.stages > 1 ? std::max(largest, 1.1 + largest / 2) : 1;
  return (static_cast<double>(plan.micro_batches) * unevenness + plan.stages - 1) * turn + between_replicas +
         update;
}

}  // namespace tilesim::sim
