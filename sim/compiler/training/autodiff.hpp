#pragma once

#include "kernels/core/graph.hpp"

namespace tilesim::sim {

/// Appends the backward pass, which starts from `seed`, and returns the gradient of the scalar `loss` for
/// each target: none where the loss does not depend on it. Each new node has the layer and the stage of the
/// node that it differentiates. Refuses a target that reaches the loss only through ops without a gradient.
kernels::Tensors differentiate(kernels::Tensor loss, const kernels::Tensors& targets, double seed = 1);

}  // namespace tilesim::sim
