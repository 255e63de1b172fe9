#pragma once

#include "graph/graph.hpp"

namespace tilesim::compiler {

/// For a stage whose backward section lags behind its forward section: what it reads of the forward section's
/// tensors now passes through rings that hold `depth` micro-batches. The graph must have no nodes of its own.
void stash_activations(Graph& graph, std::vector<Node>& forward, std::vector<Node>& backward, Index depth);

}  // namespace tilesim::compiler
