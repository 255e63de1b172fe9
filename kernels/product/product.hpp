#pragma once

#include "graph/op.hpp"
#include "graph/window.hpp"

namespace tilesim::kernels {

/// NumPy's matmul for ranks of 2 and more: leading axes broadcast.
Tensor matmul(Tensor a, Tensor b, bool transpose_a = false, bool transpose_b = false);

/// x is [batch, height, width, channels], and the kernel [rows, columns, channels / groups, filters].
Tensor conv2d(Tensor x, Tensor kernel, const Window& window, Index groups = 1);

/// The same as one phase of a transposed convolution, whose useful work is that of each tap on each pixel of
/// x.
Tensor conv2d_phase(Tensor x, Tensor kernel, const Window& window, Index groups);

/// The gradient of that convolution for an x of `input_shape`, which is also the transposed convolution.
Tensor conv2d_input_gradient(Tensor dy, Tensor kernel, const Window& window, Index groups,
                             const Dims& input_shape);

/// For an op that lowers a [m, k] x [k, n] product among its own steps: its variants, and the steps of one of
/// them.
std::vector<Variant> plan_matrix_product(const TensorType& a, const TensorType& b, const Planning& planning);
Value lower_matrix_product(const Lowering& lowering, const Value& a, const Value& b, const Variant& variant);

}  // namespace tilesim::kernels
