#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

/// softmax_cross_entropy_rows() for the logits of a dense layer, which it computes anew in slices of rows, so
/// that they never exist all at once. Refuses logits from anything else.
Tensor sliced_cross_entropy_rows(Tensor logits, Tensor labels, Index slices);

/// Adds all the logits of such a node to the graph; none for any other node.
Tensor logits_of_sliced(Graph& graph, const Node& node);

}  // namespace tilesim::kernels
