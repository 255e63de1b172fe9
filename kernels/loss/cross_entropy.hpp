#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

/// One loss for each row of logits; the classes are the last axis, which the result lacks. Labels are
/// probabilities of the logits' shape, or one int32 class for each row.
Tensor softmax_cross_entropy_rows(Tensor logits, Tensor labels);
/// The mean of those.
Tensor softmax_cross_entropy(Tensor logits, Tensor labels);

/// The gradient of the logits, from that of the rows' losses.
Tensor softmax_cross_entropy_gradient(Tensor logits, Tensor labels, Tensor d_rows);

/// What a softmax or a cross-entropy takes as its logits; none for any other node.
Tensor logits_of(Graph& graph, const Node& node);

/// Adds an axis of `depth` elements. An id outside [0, depth) gives `off` everywhere.
Tensor one_hot(Tensor ids, Index depth, DType dtype, Index axis = -1, double on = 1, double off = 0);

}  // namespace tilesim::kernels
