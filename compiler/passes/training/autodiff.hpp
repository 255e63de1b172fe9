#pragma once

#include "graph/graph.hpp"

namespace tilesim::compiler {

/// Appends the backward pass, which starts from `seed`, and returns the gradient of the scalar `loss` for
/// each target: none where the loss does not depend on it. Each new node has the layer and the stage of the
/// node that it differentiates. Refuses a target that reaches the loss only through ops without a gradient.
Tensors differentiate(Tensor loss, const Tensors& targets, double seed = 1);

}  // namespace tilesim::compiler
