#include "sim/compiler/executable.hpp"
#include "sim/compiler/expand.hpp"
#include "sim/compiler/host_streams.hpp"
#include "sim/compiler/placement/placement.hpp"
#include "sim/compiler/rules.hpp"
#include "sim/compiler/training/training.hpp"

namespace tilesim::sim {

Executable compile(Model model, const tiles::Target& target, const Request& request, bool values) {
  Executable executable{std::move(model), target};
  kernels::Graph& graph = executable.model.graph;
  const kernels::PlanOptions& plan = executable.model.plan;

  executable.sent = find_results(executable.model, request);
  graph.prune(tensors_of(executable.sent));
  recognise_ops(executable, request);
  expand_generic(graph, plan);
  Gradients gradients = add_backward_pass(executable.model, request);
  average_micro_batches(executable.model, gradients);
  send_gradients(executable.model, request, gradients, executable.sent);
  add_updates(executable.model, gradients);
  graph.prune(tensors_of(executable.sent));
  executable.summary = summarize(graph, plan.micro_batches);
  recompute_activations(executable.model);
  decompose(graph);
  graph.prune(tensors_of(executable.sent));
  fuse_ops(executable);
  attach_host(graph, executable.sent);
  order_step(graph, plan.micro_batches);
  executable.stages.push_back(place_and_lower({graph, target, plan, values, request.progress}));
  return executable;
}

}  // namespace tilesim::sim
