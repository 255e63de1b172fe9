#include "sim/compiler/expand.hpp"

#include "kernels/core/op.hpp"

namespace tilesim::sim {
namespace {

void rewrite_until_stable(
    kernels::Graph& graph,
    const std::function<std::optional<kernels::Tensors>(const kernels::Node&)>& replace) {
  constexpr int kMostRounds = 32;
  bool changed = true;
  for (int round = 0; std::exchange(changed, false); ++round) {
    ensure(round < kMostRounds, "ops expand into simpler ones");
    graph.rewrite([&](const kernels::Node& node) {
      std::optional<kernels::Tensors> replacements = replace(node);
      changed = changed || replacements.has_value();
      return replacements;
    });
  }
}

}  // namespace

kernels::Implementation implementation_of(const kernels::Graph& graph, int layer,
                                          const kernels::PlanOptions& plan) {
  return layer < 0 ? plan.implementation : graph.layers()[layer].implementation.value_or(plan.implementation);
}

void expand_generic(kernels::Graph& graph, const kernels::PlanOptions& plan) {
  rewrite_until_stable(graph, [&](const kernels::Node& node) {
    const bool generic =
        implementation_of(graph, node.origin.layer, plan) == kernels::Implementation::Generic;
    return generic ? node.op->generic_form(graph.tensors(node.inputs)) : std::nullopt;
  });
}

void decompose(kernels::Graph& graph) {
  rewrite_until_stable(
      graph, [&](const kernels::Node& node) { return node.op->decompose(graph.tensors(node.inputs)); });
}

}  // namespace tilesim::sim
