#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

Tensor softmax(Tensor x, Index axis = -1);
Tensor log_softmax(Tensor x, Index axis = -1);

}  // namespace tilesim::kernels
