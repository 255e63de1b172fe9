#include "compiler/summary.hpp"

#include "graph/op.hpp"

namespace tilesim::compiler {
namespace {

void count(GraphSummary& summary, int layer, Index LayerTotals::*total, Index amount) {
  summary.total.*total = checked_add(summary.total.*total, amount);
  if (layer >= 0) summary.layers[layer].*total += amount;
}

}  // namespace

GraphSummary count_parameters(const Graph& graph) {
  GraphSummary summary{{}, std::vector<LayerTotals>(graph.layers().size())};
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const TensorInfo& tensor = graph.info(id);
    if (tensor.role == Role::Weight)
      count(summary, tensor.layer, &LayerTotals::parameters, tensor.type.shape.product());
  }
  return summary;
}

void count_flops(const Graph& graph, TensorId first, const std::function<Index(const Node&)>& runs,
                 GraphSummary& summary) {
  for (const Node& node : graph.nodes()) {
    if (node.outputs.empty() || node.outputs[0] < first) continue;
    at_place(graph.place_of(node.origin.layer), [&] {
      count(summary, node.origin.layer, &LayerTotals::flops,
            checked_mul(runs(node), node.op->flops(graph.types(node.inputs), graph.types(node.outputs))));
    });
  }
}

GraphSummary summarize(const Graph& graph) {
  GraphSummary summary = count_parameters(graph);
  count_flops(
      graph, 0, [](const Node&) { return 1; }, summary);
  return summary;
}

}  // namespace tilesim::compiler
