#pragma once

#include "kernels/core/graph.hpp"

namespace tilesim::sim {

/// For a stage whose backward section lags behind its forward section: what it reads of the forward section's
/// tensors now passes through rings that hold `depth` micro-batches. The graph must have no nodes of its own.
void stash_activations(kernels::Graph& graph, std::vector<kernels::Node>& forward,
                       std::vector<kernels::Node>& backward, Index depth);

}  // namespace tilesim::sim
