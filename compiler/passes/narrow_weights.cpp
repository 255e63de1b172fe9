#include "compiler/passes/narrow_weights.hpp"

#include <boost/pending/disjoint_sets.hpp>

#include "graph/op.hpp"

namespace tilesim::compiler {

void narrow_weights(Graph& graph, DType dtype, const std::vector<TensorId>& kept) {
  // The tensors that views join have one type.
  boost::disjoint_sets_with_storage<> families(graph.tensor_count());
  for (const Node& node : graph.nodes()) {
    if (!node.op->is_view() || node.inputs.empty()) continue;
    for (const TensorId id : node.inputs) families.union_set(id, node.inputs[0]);
    for (const TensorId id : node.outputs) families.union_set(id, node.inputs[0]);
  }
  std::vector<bool> is_kernel(graph.tensor_count());
  std::vector<bool> keeps_type(graph.tensor_count());
  for (const TensorId id : kept) keeps_type[families.find_set(graph.current(id))] = true;
  for (const Node& node : graph.nodes()) {
    if (node.op->is_view() && !node.inputs.empty()) continue;
    const Types types = graph.types(node.inputs);
    for (int input = 0; input < std::ssize(types); ++input)
      (node.op->is_kernel(types, input) ? is_kernel : keeps_type)[families.find_set(node.inputs[input])] =
          true;
    for (const TensorId id : node.outputs) keeps_type[families.find_set(id)] = true;
  }
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const TensorInfo& info = graph.info(id);
    if (info.role == Role::Input || info.role == Role::State || bits_of(info.type.dtype) < bits_of(dtype))
      keeps_type[families.find_set(id)] = true;
  }
  std::vector<bool> has_weight(graph.tensor_count());
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    if (graph.info(id).role == Role::Weight) has_weight[families.find_set(id)] = true;
  }
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const auto family = families.find_set(id);
    if (has_weight[family] && is_kernel[family] && !keeps_type[family]) graph.info(id).type.dtype = dtype;
  }
}

}  // namespace tilesim::compiler
