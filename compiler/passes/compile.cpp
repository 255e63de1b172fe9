#include "base/interrupt.hpp"
#include "compiler/executable.hpp"
#include "compiler/passes/canonical_order.hpp"
#include "compiler/passes/expand.hpp"
#include "compiler/passes/host_streams.hpp"
#include "compiler/passes/parallel/parallel.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/sharding/sharding.hpp"
#include "compiler/passes/training/training.hpp"
#include "compiler/schedule/placement.hpp"
#include "kernels/experts/experts.hpp"

namespace tilesim::compiler {
namespace {

void prune_to(Executable& executable, const Gradients& gradients) {
  std::vector<TensorId> roots = tensors_of(executable.sent);
  for (const Gradient& gradient : gradients) roots.push_back(gradient.value);
  executable.model.graph.prune(roots);
}

void finish_gradients(Executable& executable, const Request& request, const StageWeights& weights,
                      Gradients own) {
  Model& model = executable.model;
  sum_micro_batches(model, own);
  weights.sum_copies(own);
  average_micro_batches(model, own);
  weights.drop_copies_on_one_chip(own);
  const Gradients averaged = average_replicas(model, executable.target, own);
  send_gradients(model, request, averaged, executable.sent);
  shards_optimizer(model) ? add_sharded_updates(model, executable.target, own)
                          : add_updates(model, executable.target, averaged);
  weights.merge_copies();
  prune_to(executable, {});
}

/// From one replica's forward graph to one chip's whole step. Neither recomputed nor repeated work is
/// counted.
void build_step(Executable& executable, const Request& request, const std::set<TensorId>& expert_weights) {
  Model& model = executable.model;
  const PlanOptions& plan = model.plan;
  const auto runs = [&](const Node& node) {
    return node.origin.phase == traces::Phase::Update ? 1 : plan.micro_batches;
  };
  executable.summary = count_parameters(model.graph);
  prune_to(executable, {});
  count_flops(model.graph, 0, runs, executable.summary);
  if (plan.divides_weights() && loss_of(model, request).empty()) {
    decompose_undividable(model.graph);
    fold_whole_weights(executable);
  }
  const StageWeights weights(model);
  const TensorId first_of_backward_pass = model.graph.tensor_count();
  Gradients gradients = add_backward_pass(model, weights.with_copies(request));
  weights.claim(gradients);
  prune_to(executable, gradients);
  count_flops(model.graph, first_of_backward_pass, runs, executable.summary);
  recompute_activations(model);
  if (plan.shards() > 1) {
    decompose_undividable(model.graph);
    prune_to(executable, gradients);
    shard_step(executable, gradients, expert_weights, weights.originals());
  }
  shard_weights_over_replicas(executable, gradients);
  const TensorId first_of_updates = model.graph.tensor_count();
  finish_gradients(executable, request, weights, std::move(gradients));
  count_flops(
      model.graph, first_of_updates, [&](const Node& node) { return runs(node) * plan.shards(); },
      executable.summary);
}

void lower_stages(Executable& executable, const Request& request, bool values) {
  Graph& graph = executable.model.graph;
  std::vector<Node> all;
  std::vector<std::vector<Node>> stages = split_pipeline(executable.model);
  const auto progress = [&](double done) {
    check_interrupt();
    const auto finished = static_cast<double>(executable.stages.size());
    if (request.progress)
      request.progress("compiling", (finished + done) / static_cast<double>(stages.size()));
  };
  PlanningMemo memo;
  for (std::vector<Node>& nodes : stages) {
    graph.nodes() = std::move(nodes);
    executable.stages.push_back(
        place_and_lower({graph, executable.target, executable.model.plan, values, progress}, memo));
    all.insert(all.end(), graph.nodes().begin(), graph.nodes().end());
  }
  graph.nodes() = std::move(all);
}

}  // namespace

Executable compile(Model model, const tiles::Target& target, const Request& request, bool values) {
  Executable executable{std::move(model), target};
  Graph& graph = executable.model.graph;
  const PlanOptions& plan = executable.model.plan;

  count_chips(executable.model, target);
  executable.sent = find_results(executable.model, request);
  graph.prune(tensors_of(executable.sent));
  const std::set<TensorId> expert_weights = expand_experts(graph, plan.expert_parallel, request.any_routing);
  recognise_ops(executable, request);
  expand_generic(graph, plan);
  const bool trains = !loss_of(executable.model, request).empty();
  Index steps_lowered = 0;
  Executable whole = cut_stages(std::move(executable), trains, [&](Executable step) {
    order_by_wiring(step.model, step.sent);
    build_step(step, request, expert_weights);
    make_primitive(step, request, values);
    attach_host(step.model.graph, step.sent);
    order_step(step.model, step.target);
    lower_stages(step, request, values);
    for (const Stage& stage : step.stages) steps_lowered += stage.steps_lowered;
    return step;
  });
  whole.steps_lowered = steps_lowered;
  return whole;
}

}  // namespace tilesim::compiler
