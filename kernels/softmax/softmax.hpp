#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

Tensor softmax(Tensor x, Index axis = -1);
Tensor log_softmax(Tensor x, Index axis = -1);

/// The axis of a node that one of those added; nothing for any other op.
std::optional<int> softmax_axis(const Op& op);

}  // namespace tilesim::kernels
