#pragma once

#include "kernels/core/graph.hpp"
#include "kernels/core/window.hpp"

namespace tilesim::kernels {

/// NumPy's matmul for ranks of 2 and more: leading axes broadcast.
Tensor matmul(Tensor a, Tensor b, bool transpose_a = false, bool transpose_b = false);

/// x is [batch, height, width, channels], and the kernel [rows, columns, channels / groups, filters].
Tensor conv2d(Tensor x, Tensor kernel, const Window& window, Index groups = 1);

/// The gradient of that convolution for an x of `input_shape`, which is also the transposed convolution.
Tensor conv2d_input_gradient(Tensor dy, Tensor kernel, const Window& window, Index groups,
                             const Dims& input_shape);

}  // namespace tilesim::kernels
