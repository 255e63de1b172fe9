#include "compiler/executable.hpp"
#include "compiler/passes/expand.hpp"
#include "compiler/passes/host_streams.hpp"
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
  for (std::vector<Node>& nodes : split_pipeline(executable.model)) {
    graph.nodes() = std::move(nodes);
    executable.stages.push_back(
        place_and_lower({graph, executable.target, executable.model.plan, values, request.progress}));
    all.insert(all.end(), graph.nodes().begin(), graph.nodes().end());
  }
  graph.nodes() = std::move(all);
}

Executable run_passes(Model model, const tiles::Target& target, const Request& request, bool values) {
  Executable executable{std::move(model), target};
  Graph& graph = executable.model.graph;
  const PlanOptions& plan = executable.model.plan;

  count_chips(executable.model, target);
  executable.sent = find_results(executable.model, request);
  graph.prune(tensors_of(executable.sent));
  expand_experts(graph, 1, request.any_routing);
  recognise_ops(executable, request);
  expand_generic(graph, plan);
  cut_stages(executable.model, target, !loss_of(executable.model, request).empty());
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

/// A fused loop cannot be cut into strips, but the primitive ops of its generic form can. Returns whether any
/// layer changed.
bool write_out_blocked_layers(Model& model, const Executable& blocked) {
  bool changed = false;
  for (const Stage& stage : blocked.stages) {
    for (const int number : stage.blocked_layers) {
      if (number >= std::ssize(model.graph.layers())) continue;
      Layer& layer = model.graph.layer(number);
      if (layer.implementation || model.plan.implementation == Implementation::Generic) continue;
      layer.implementation = Implementation::Generic;
      model.notes.push_back(
          fmt::format("layer '{}' runs as generic: its optimised form does not fit the TCM", layer.name));
      changed = true;
    }
  }
  return changed;
}

}  // namespace

Executable compile(Model model, const tiles::Target& target, const Request& request, bool values) {
  Executable executable = run_passes(model, target, request, values);
  if (executable.fits() || !write_out_blocked_layers(model, executable)) return executable;
  try {
    if (Executable generic = run_passes(std::move(model), target, request, values); generic.fits())
      return generic;
  } catch (const InputError&) {
    // Too many steps to write out: the first answer stands.
  }
  return executable;
}

}  // namespace tilesim::compiler
