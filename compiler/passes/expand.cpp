#include "compiler/passes/expand.hpp"

#include "graph/op.hpp"

namespace tilesim::compiler {
namespace {

void rewrite_until_stable(Graph& graph, const std::function<std::optional<Tensors>(const Node&)>& replace) {
  constexpr int kMostRounds = 32;
  bool changed = true;
  for (int round = 0; std::exchange(changed, false); ++round) {
    ensure(round < kMostRounds, "ops expand into simpler ones");
    graph.rewrite([&](const Node& node) {
      std::optional<Tensors> replacements = replace(node);
      changed = changed || replacements.has_value();
      return replacements;
    });
  }
}

}  // namespace

Implementation implementation_of(const Graph& graph, int layer, const PlanOptions& plan) {
  return layer < 0 ? plan.implementation : graph.layers()[layer].implementation.value_or(plan.implementation);
}

void expand_generic(Graph& graph, const PlanOptions& plan) {
  rewrite_until_stable(graph, [&](const Node& node) {
    const bool generic = implementation_of(graph, node.origin.layer, plan) != Implementation::Optimized;
    return generic ? node.op->generic_form(graph.tensors(node.inputs)) : std::nullopt;
  });
}

void decompose_undividable(Graph& graph) {
  rewrite_until_stable(graph, [&](const Node& node) {
    return node.op->space(graph.types(node.inputs)) ? std::nullopt
                                                    : node.op->decompose(graph.tensors(node.inputs));
  });
}

void decompose(Graph& graph) {
  rewrite_until_stable(graph,
                       [&](const Node& node) { return node.op->decompose(graph.tensors(node.inputs)); });
}

}  // namespace tilesim::compiler
