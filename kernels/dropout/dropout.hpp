#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

/// Training-mode dropout: zeroes a share `rate` of x and scales the rest up, with a new mask at each step.
/// `noise_shape` has x's rank, with 1 along the axes that share the mask; empty stands for x's shape.
Tensor dropout(Tensor x, double rate, const Dims& noise_shape = {}, Index seed = 0);

/// Draws within [0, 1), new at each step, from which frameworks build dropout. They have at most 16 bits.
Tensor random_uniform(Graph& graph, const TensorType& type, Index seed = 0);

}  // namespace tilesim::kernels
