// Matrix products, normalisations and dropout.
#include "frontends/import/arithmetic.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/onnx/rules.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/product/product.hpp"

namespace tilesim::frontends {
namespace {

constexpr double kOnnxEpsilon = 1e-5;

Tensor general_matrix_product(NodeCall& node) {
  const Tensor a = node.input(0);
  const Tensor y = onnx_gemm(node, a, node.input(1));
  node.skip("broadcast");
  const double beta = node.number("beta", 1);
  return node.has_input(2) ? y + scaled_by(node.input(2), beta) : y;
}

Tensors batch_normalization(NodeCall& node) {
  const Tensor x = node.channels_last(node.input(0));
  const double epsilon = node.number("epsilon", kOnnxEpsilon);
  const double momentum = node.number("momentum", 0.9);
  if (!node.flag("spatial", true)) node.reject("spatial");
  const bool training = node.version() < 7    ? !node.flag("is_test")
                        : node.version() < 14 ? node.node().outputs.size() > 1
                                              : node.flag("training_mode");
  const Tensor mean = node.statistic(3);
  const Tensor variance = node.statistic(4);
  if (!training)
    return {
        node.channels_first(batch_norm_inference(x, node.input(1), node.input(2), mean, variance, epsilon))};
  const kernels::Normalized batch = batch_norm_training(x, node.input(1), node.input(2), epsilon);
  const auto moved = [&](Tensor moving, Tensor statistic) {
    return map("moving_average", {moving, reshape(statistic, moving.shape())},
               Expr::operand(0) * momentum + Expr::operand(1) * (1 - momentum));
  };
  return {node.channels_first(batch.y), moved(mean, batch.mean), moved(variance, batch.variance)};
}

Tensors layer_normalization(NodeCall& node) {
  const Tensor x = node.input(0);
  const Dims axes = Dims::iota(x.rank()).sub(normalize_axis(node.integer("axis", -1), x.rank()), x.rank());
  if (node.integer("stash_type", 1) != 1) node.reject("stash_type");
  const kernels::Normalized result =
      layer_norm(x, node.input(1), node.optional_input(2), axes, node.number("epsilon", kOnnxEpsilon));
  return {result.y, result.mean, result.inverse_deviation};
}

Tensor root_mean_square_norm(NodeCall& node) {
  const Tensor x = node.input(0);
  const Dims axes = Dims::iota(x.rank()).sub(normalize_axis(node.integer("axis", -1), x.rank()), x.rank());
  if (node.integer("stash_type", 1) != 1) node.reject("stash_type");
  const Tensor scale = node.input(1);
  return cast(rms_norm(x, scale, axes, node.number("epsilon", kOnnxEpsilon)), scale.dtype());
}

Tensor group_normalization(NodeCall& node) {
  const Tensor x = node.channels_last(node.input(0));
  const Index groups = node.integer("num_groups");
  if (groups < 1) node.reject("num_groups");
  if (node.integer("stash_type", 1) != 1) node.reject("stash_type");
  // Before opset 21, a group shares one scale and one bias.
  const auto for_channels = [&](Tensor vector) {
    if (vector.shape() != Dims{groups}) return vector;
    return reshape(broadcast_to(expand_dims(vector, 1), {groups, x.shape().back() / groups}), {-1});
  };
  return node.channels_first(group_norm(x, for_channels(node.input(1)), for_channels(node.input(2)), groups,
                                        node.number("epsilon", kOnnxEpsilon)));
}

Tensor norm_by_length(NodeCall& node) {
  const Tensor x = node.input(0);
  const Index order = node.integer("p", 2);
  if (order != 1 && order != 2) node.reject("p");
  const Tensor sum = reduce(Reduction::Sum, order == 1 ? kernels::apply(Fn::Abs, {x}) : x * x,
                            {node.integer("axis", -1)}, true);
  const Expr length = order == 1 ? Expr::operand(1) : call(Fn::Sqrt, Expr::operand(1));
  return map("divide", {x, sum}, select(call(Fn::Equal, length, 0), 0, Expr::operand(0) / length));
}

Tensors drop_out(NodeCall& node) {
  const Tensor x = node.input(0);
  const bool training = node.version() < 7    ? !node.flag("is_test")
                        : node.version() < 12 ? node.is_training()
                                              : node.has_input(2) && node.known_number(2) != 0;
  if (training)
    return {dropout(x, node.has_input(1) ? node.known_number(1) : node.number("ratio", 0.5), {},
                    node.integer("seed", 0))};
  node.skip("ratio seed");
  node.skip_input(1);
  return {x, fill(node.graph(), {node.version() < 10 ? x.dtype() : DType::Bool, x.shape()}, 1)};
}

}  // namespace

Tensor scaled_by(Tensor x, double factor) {
  return factor == 1 ? x : map("multiply", {x}, Expr::operand(0) * factor);
}

Tensor onnx_gemm(NodeCall& node, Tensor a, Tensor b) {
  if (a.rank() != 2 || b.rank() != 2)
    refuse("it takes two matrices, not {} and {}", to_string(a.shape()), to_string(b.shape()));
  return scaled_by(matmul(a, b, node.flag("transA"), node.flag("transB")), node.number("alpha", 1));
}

void add_onnx_layers(Dialect& ops) {
  ops.add("MatMul", [](NodeCall& node) { return numpy_matmul(node.input(0), node.input(1)); });
  ops.add("Gemm", general_matrix_product);
  ops.add("Einsum", [](NodeCall& node) { return einsum(node.text("equation"), node.inputs()); });
  ops.add("BatchNormalization", batch_normalization);
  ops.add("LayerNormalization", layer_normalization);
  ops.add("RMSNormalization SimplifiedLayerNormalization", root_mean_square_norm);
  ops.add("GroupNormalization", group_normalization);
  ops.add("InstanceNormalization", [](NodeCall& node) {
    return node.channels_first(instance_norm(node.channels_last(node.input(0)), node.input(1), node.input(2),
                                             node.number("epsilon", kOnnxEpsilon)));
  });
  ops.add("MeanVarianceNormalization", [](NodeCall& node) {
    constexpr double kSquaredEpsilon = 1e-18;
    return layer_norm(node.input(0), {}, {}, node.dims("axes", Dims{0, 2, 3}), kSquaredEpsilon).y;
  });
  ops.add("LpNormalization", norm_by_length);
  ops.add("Dropout", drop_out, OpRule::Depends::OnRun);
}

}  // namespace tilesim::frontends
