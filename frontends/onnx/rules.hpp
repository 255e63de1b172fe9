#pragma once

#include "frontends/import/node_call.hpp"

// The parts of ONNX's ops that their quantised and fused forms share.
namespace tilesim::frontends {

/// Conv, as the node's attributes ask, of operands in ONNX's order of axes. The bias may be none.
Tensor onnx_convolution(NodeCall& node, Tensor x, Tensor kernel, Tensor bias);
Tensor onnx_average_pool(NodeCall& node, Tensor x);
/// Gemm without its `beta`.
Tensor onnx_gemm(NodeCall& node, Tensor a, Tensor b);

Tensor scaled_by(Tensor x, double factor);

/// Turns the first features of x, which is [batch, positions, heads, depth]. The cosines and sines are [batch
/// or 1, positions, half of those features].
Tensor rotated(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

}  // namespace tilesim::frontends
