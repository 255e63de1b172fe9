#pragma once

#include "graph/graph.hpp"

// Ops that only re-index their input. They cost nothing until a consumer needs the data moved.
namespace tilesim::kernels {

/// One extent may be -1, for whatever is left.
Tensor reshape(Tensor x, Dims shape);
/// Axis i of the result is axis order[i] of x.
Tensor transpose(Tensor x, const Dims& order);
/// The order of a node that transpose() added; null for any other op.
const Dims* transpose_order(const Op& op);
/// `count` elements of one axis, from `start`, `step` apart; the step may be negative.
Tensor slice(Tensor x, Index axis, Index start, Index count, Index step = 1);
Tensor slice(Tensor x, const Box& box);
Tensor concat(const Tensors& parts, Index axis);
/// The gradient of a tensor that was cut by rows into parts like `part`. A missing gradient is zero.
Tensor join_row_gradients(Tensors gradients, Tensor part);
Tensor pad(Tensor x, const Dims& before, const Dims& after, double value = 0);
/// Whether pad() added the node, with the value 0.
bool pads_with_zeros(const Op& op);
Tensor broadcast_to(Tensor x, const Dims& shape);
/// One number everywhere, in no memory.
Tensor fill(Graph& graph, const TensorType& type, double value);
Tensor stop_gradient(Tensor x);

Tensor expand_dims(Tensor x, Index axis);
Tensor squeeze(Tensor x, Index axis);
Tensor reverse(Tensor x, Index axis);
/// Joins equal shapes along a new axis.
Tensor stack(const Tensors& parts, Index axis);

}  // namespace tilesim::kernels
