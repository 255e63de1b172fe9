#pragma once

#include "graph/graph.hpp"

namespace tilesim::compiler {

Implementation implementation_of(const Graph& graph, int layer, const PlanOptions& plan);

/// Writes the ops of `generic` and `fused` layers out in primitive ops. Runs before autodiff.
void expand_generic(Graph& graph, const PlanOptions& plan);

/// Replaces composite ops until only those with a lowering are left.
void decompose(Graph& graph);

/// The same, but it leaves the ops that have an iteration space.
void decompose_undividable(Graph& graph);

}  // namespace tilesim::compiler
