#include "compiler/passes/fusion/overwritten.hpp"

#include "graph/op.hpp"

namespace tilesim::compiler {

std::vector<bool> find_overwritten(const Graph& graph, bool before_update) {
  std::vector<bool> overwritten(graph.tensor_count());
  const auto any = [&](const std::vector<TensorId>& ids) {
    return std::ranges::any_of(ids, [&](TensorId id) { return overwritten[id]; });
  };
  const auto mark = [&](const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) overwritten[id] = true;
  };
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (node->op->is_view() && any(node->outputs)) mark(node->inputs);
    if (before_update && node->origin.phase == Phase::Update) continue;
    bool says_which = false;
    for (int output = 0; output < std::ssize(node->outputs); ++output) {
      const std::optional<int> input = node->op->overwrites(output);
      if (input) mark({node->inputs[*input], node->outputs[output]});
      says_which = says_which || input.has_value();
    }
    if (node->op->has_side_effects() && !says_which) mark(node->inputs);
  }
  for (const Node& node : graph.nodes()) {
    if (node.op->is_view() && any(node.inputs)) mark(node.outputs);
  }
  return overwritten;
}

}  // namespace tilesim::compiler
