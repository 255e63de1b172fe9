#pragma once

#include "kernels/core/graph.hpp"

namespace tilesim::sim {

kernels::Implementation implementation_of(const kernels::Graph& graph, int layer,
                                          const kernels::PlanOptions& plan);

/// Writes the ops of `generic` layers out in primitive ops. Runs before autodiff.
void expand_generic(kernels::Graph& graph, const kernels::PlanOptions& plan);

/// Replaces composite ops until only those with a lowering are left.
void decompose(kernels::Graph& graph);

}  // namespace tilesim::sim
