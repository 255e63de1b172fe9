#include "compiler/summary.hpp"

#include "graph/op.hpp"

namespace tilesim::compiler {

GraphSummary summarize(const Graph& graph, Index micro_batches) {
  GraphSummary summary{{}, std::vector<LayerTotals>(graph.layers().size())};
  const auto count = [&](int layer, Index LayerTotals::*total, Index amount) {
    summary.total.*total = checked_add(summary.total.*total, amount);
    if (layer >= 0) summary.layers[layer].*total += amount;
  };
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const TensorInfo& tensor = graph.info(id);
    if (tensor.role == Role::Weight)
      count(tensor.layer, &LayerTotals::parameters, tensor.type.shape.product());
  }
  for (const Node& node : graph.nodes()) {
    at_place(graph.place_of(node.origin.layer), [&] {
      const Index runs = node.origin.phase == traces::Phase::Update ? 1 : micro_batches;
      count(node.origin.layer, &LayerTotals::flops,
            checked_mul(runs, node.op->flops(graph.types(node.inputs), graph.types(node.outputs))));
    });
  }
  return summary;
}

}  // namespace tilesim::compiler
