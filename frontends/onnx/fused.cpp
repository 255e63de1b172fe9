// What ONNX Runtime's optimisers fuse, other than attention.
#include "base/suggest.hpp"
#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/onnx/rules.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/norm/norm.hpp"

namespace tilesim::frontends {
namespace {

constexpr double kFusedEpsilon = 1e-12;

Tensor plus_input(NodeCall& node, Tensor x, int position) {
  return node.has_input(position) ? x + node.input(position) : x;
}

Tensors skip_norm(NodeCall& node) {
  const bool centres = node.node().op == "com.microsoft::SkipLayerNormalization";
  const Tensor sum = plus_input(node, plus_input(node, node.input(0), 1), centres ? 4 : 3);
  const double epsilon = node.number("epsilon", kFusedEpsilon);
  const Tensor gamma = node.input(2);
  if (!centres) return {rms_norm(sum, gamma, {-1}, epsilon), {}, {}, sum};
  const kernels::Normalized result = layer_norm(sum, gamma, node.optional_input(3), {-1}, epsilon);
  return {result.y, result.mean, result.inverse_deviation, sum};
}

Tensors embedding_norm(NodeCall& node) {
  const Tensor ids = node.input(0);
  if (ids.rank() != 2) refuse("its ids must be [batch, positions], not {}", to_string(ids.shape()));
  Tensor sum = gather(node.input(2), ids);
  const Tensor positions = node.input(3);
  sum = sum + (node.has_input(8) ? gather(positions, node.input(8)) : slice(positions, 0, 0, ids.shape()[1]));
  if (node.has_input(4)) {
    const Tensor segments = node.input(4);
    sum = sum + gather(segments, node.input(1));
  }
  node.skip("mask_index_type");  // It says only whether the second output is there.
  const Tensor lengths = node.has_input(7) ? reduce(Reduction::Sum, node.input(7), {1})
                                           : fill(node.graph(), {DType::Int32, {ids.shape()[0]}}, 0);
  const Tensor gamma = node.input(5);
  return {layer_norm(sum, gamma, node.input(6), {-1}, node.number("epsilon", kFusedEpsilon)).y, lengths, sum};
}

Tensor fused_matmul(NodeCall& node) {
  const auto operand = [&](Tensor x, const std::string& side) {
    const bool moves_batch = node.flag("transBatch" + side);
    const bool swaps = node.flag("trans" + side);
    if (x.rank() < 2) return x;
    Dims order = Dims::iota(x.rank());
    if (moves_batch) order = order.erased(0).inserted(x.rank() - 2, 0);
    if (swaps) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
    return transpose(x, order);
  };
  const Tensor a = operand(node.input(0), "A");
  return scaled_by(numpy_matmul(a, operand(node.input(1), "B")), node.number("alpha", 1));
}

Tensor fused_activation(NodeCall& node, Tensor y) {
  std::vector<double> numbers =
      node.has("activation_params") ? node.attribute("activation_params").numbers : std::vector<double>{};
  for (const char* key : {"activation_alpha", "activation_beta"}) {
    if (node.has(key)) numbers.push_back(node.number(key));
  }
  const int kind =
      node.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"});
  if (std::ssize(numbers) < std::array{0, 0, 0, 0, 1, 2, 2}[kind]) node.reject("activation");
  if (kind < 4) return kind == 0 ? y : activation(node, y, node.text("activation"));
  const Expr x = Expr::operand(0);
  return elementwise(node, {y},
                     kind == 4   ? where_positive(x, x * numbers[0])
                     : kind == 5 ? clamp(x, numbers[0], numbers[1])
                                 : clamp(x * numbers[0] + numbers[1], 0, 1));
}

Tensor fused_convolution(NodeCall& node) {
  const Tensors operands{node.input(0), node.input(1), node.optional_input(2)};
  const Tensor y = onnx_convolution(node, operands[0], operands[1], operands[2]);
  return fused_activation(node, node.has_input(3) ? elementwise(node, Fn::Add, {y, node.input(3)}) : y);
}

Tensor fused_gemm(NodeCall& node) {
  const Tensor a = node.input(0);
  const Tensor y = onnx_gemm(node, a, node.input(1));
  const double beta = node.number("beta", 1);
  return fused_activation(node, node.has_input(2) ? y + scaled_by(node.input(2), beta) : y);
}

}  // namespace

void add_onnx_fused(Dialect& ops) {
  ops.add("com.microsoft::SkipLayerNormalization com.microsoft::SkipSimplifiedLayerNormalization", skip_norm);
  ops.add("com.microsoft::EmbedLayerNormalization", embedding_norm);
  ops.add("com.microsoft::FusedMatMul", fused_matmul);
  ops.add("com.microsoft::FusedConv", fused_convolution);
  ops.add("com.microsoft::FusedGemm", fused_gemm);
  ops.add("com.microsoft::Gelu com.microsoft::BiasGelu",
          [](NodeCall& node) { return gelu(plus_input(node, node.input(0), 1), false); });
  ops.add("com.microsoft::FastGelu",
          [](NodeCall& node) { return gelu(plus_input(node, node.input(0), 1), true); });
}

}  // namespace tilesim::frontends
