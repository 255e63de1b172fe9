#include "compiler/executable.hpp"
#include "compiler/passes/canonical_order.hpp"
#include "compiler/passes/expand.hpp"
#include "compiler/passes/host_streams.hpp"
#include "compiler/passes/narrow_weights.hpp"
#include "compiler/passes/parallel/parallel.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/training/training.hpp"
#include "compiler/schedule/placement.hpp"
#include "kernels/experts/experts.hpp"

namespace tilesim::compiler {
namespace {

void add_training(Executable& executable, const Request& request) {
  Model& model = executable.model;
  const StageWeights weights(model);
  Gradients own = add_backward_pass(model, weights.with_copies(request));
  weights.claim(own);
  sum_micro_batches(model, own);
  weights.sum_copies(own);
  average_micro_batches(model, own);
  const Gradients averaged = average_replicas(model, executable.target, own);
  send_gradients(model, request, averaged, executable.sent);
  shards_optimizer(model) ? add_sharded_updates(model, executable.target, own) : add_updates(model, averaged);
  weights.merge_copies();
}

void lower_stages(Executable& executable, const Request& request, bool values) {
  Graph& graph = executable.model.graph;
  std::vector<Node> all;
  std::vector<std::vector<Node>> stages = split_pipeline(executable.model);
  const auto progress = [&](double done) {
    const auto finished = static_cast<double>(executable.stages.size());
    if (request.progress)
      request.progress("compiling", (finished + done) / static_cast<double>(stages.size()));
  };
  for (std::vector<Node>& nodes : stages) {
    graph.nodes() = std::move(nodes);
    executable.stages.push_back(
        place_and_lower({graph, executable.target, executable.model.plan, values, progress}));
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
  expand_experts(graph, 1, request.any_routing);
  if (plan.weight_dtype) narrow_weights(graph, *plan.weight_dtype, tensors_of(executable.sent));
  recognise_ops(executable, request);
  expand_generic(graph, plan);
  cut_stages(executable.model, target, !loss_of(executable.model, request).empty());
  order_by_wiring(executable.model, executable.sent);
  add_training(executable, request);
  graph.prune(tensors_of(executable.sent));
  executable.summary = summarize(graph, plan.micro_batches);
  recompute_activations(executable.model);
  decompose(graph);
  graph.prune(tensors_of(executable.sent));
  fuse_ops(executable);
  attach_host(graph, executable.sent);
  order_step(graph, plan.micro_batches);
  lower_stages(executable, request, values);
  return executable;
}

}  // namespace tilesim::compiler
