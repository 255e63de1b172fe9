// Convolutions, pooling, normalisations, losses and collectives.
#include "frontends/import/arithmetic.hpp"
#include "frontends/import/images.hpp"
#include "frontends/tensorflow/tensorflow.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/collectives/collectives.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/product/product.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

bool has_channels_first(NodeCall& node) {
  return node.choice("data_format", {"NHWC", "NDHWC", "NCHW", "NCDHW"}) >= 2;
}

/// The kernels take the channels last.
Tensor entered(NodeCall& node, int position = 0) {
  return has_channels_first(node) ? node.channels_last(node.input(position)) : node.input(position);
}
Tensor left(NodeCall& node, Tensor y) { return has_channels_first(node) ? node.channels_first(y) : y; }

/// Of a list with `each` numbers for every axis, those for the axes of space. The others must be `plain`.
Dims along_space(NodeCall& node, int rank, const std::string& key, Index plain = 1, int each = 1) {
  if (!node.has(key)) return Dims::filled(std::max(rank - 2, 0) * each, plain);
  const std::vector<Index>& all = node.attribute(key).integers;
  if (std::ssize(all) != Index{rank} * each) node.reject(key);
  const int channels = has_channels_first(node) ? 1 : rank - 1;
  Dims space;
  for (int at = 0; at < rank * each; ++at) {
    if (at / each != 0 && at / each != channels) {
      space.push_back(all[at]);
    } else if (all[at] != plain) {
      node.reject(key);
    }
  }
  return space;
}

Slides slides_over(NodeCall& node, Tensor x, const Dims& sizes) {
  Slides slides =
      make_slides(x, sizes, along_space(node, x.rank(), "strides"), along_space(node, x.rank(), "dilations"));
  const int padding = node.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  if (padding != 2) node.skip("explicit_paddings");
  for (Index axis = 0; axis < sizes.size(); ++axis) {
    if (padding == 1) slides[axis] = slides[axis].with_same_padding(x.shape()[axis + 1]);
    if (padding != 2) continue;
    const Dims pads = along_space(node, x.rank(), "explicit_paddings", 0, 2);
    set_padding(slides[axis], pads[2 * axis], pads[2 * axis + 1]);
  }
  return slides;
}

/// With the channels last.
Tensor convolved(NodeCall& node) {
  const Tensor x = entered(node);
  Tensor kernel = node.input(1);
  if (kernel.rank() != x.rank() || x.rank() < 3 || kernel.shape().product() == 0)
    refuse("cannot convolve {} with the kernel {}", to_string(x.shape()), to_string(kernel.shape()));
  const Dims sizes = kernel.shape().sub(0, kernel.rank() - 2);
  if (node.node().op == "DepthwiseConv2dNative") kernel = reshape(kernel, sizes.joined({1, -1}));
  return convolve(x, kernel, slides_over(node, x, sizes), x.shape().back() / kernel.shape()[sizes.size()]);
}

Tensor convolution_transposed(NodeCall& node) {
  const Tensor wide = fill(node.graph(), {DType::Bool, node.known_dims(0)}, 0);
  const Tensor y = has_channels_first(node) ? node.channels_last(wide) : wide;
  const Tensor x = entered(node, 2);
  const Tensor kernel = node.input(1);
  if (kernel.rank() != 4) refuse("the kernel {} does not have four axes", to_string(kernel.shape()));
  return left(node,
              convolve_transposed(x, kernel, slides_over(node, y, kernel.shape().sub(0, 2)), 1, y.shape()));
}

template <Pooling pooling>
Tensor pool_windows(NodeCall& node) {
  const Tensor x = entered(node);
  return left(node, pool(x, slides_over(node, x, along_space(node, x.rank(), "ksize")), pooling));
}

/// What TensorFlow's optimiser has fused onto a product.
Tensor fused_tail(NodeCall& node, Tensor y) {
  const std::vector<std::string>& ops = node.attribute("fused_ops").texts;
  const std::map<std::string, std::string> activations{{"Relu", "relu"},       {"Relu6", "relu6"},
                                                       {"Elu", "elu"},         {"Tanh", "tanh"},
                                                       {"Sigmoid", "sigmoid"}, {"GeluExact", "gelu"}};
  if (ops.empty() || ops.size() > 2 || ops[0] != "BiasAdd" ||
      (ops.size() == 2 && !activations.contains(ops[1])))
    node.reject("fused_ops");
  node.skip("num_args num_host_args TArgs epsilon leakyrelu_alpha");
  y = y + node.input(2);
  return ops.size() == 1 ? y : activate(y, activations.at(ops[1]));
}

Tensors fused_batch_norm(NodeCall& node) {
  const Tensor x = entered(node);
  const double epsilon = node.number("epsilon", 1e-4);
  const double factor = node.number("exponential_avg_factor", 1);
  if (!node.flag("is_training", true)) {
    const Tensor mean = node.statistic(3);
    const Tensor variance = node.statistic(4);
    return {left(node, batch_norm_inference(x, node.input(1), node.input(2), mean, variance, epsilon)), mean,
            variance};
  }
  node.note("batch norms use each batch's statistics, and their moving statistics are not updated");
  const kernels::Normalized batch = batch_norm_training(x, node.input(1), node.input(2), epsilon);
  const auto count = static_cast<double>(x.shape().sub(0, x.rank() - 1).product());
  const auto running = [&](int position, Tensor statistic, double correction) {
    node.skip_input(position);
    Tensors inputs{reshape(statistic, {-1})};
    if (factor != 1) inputs.push_back(node.statistic(position));
    const Expr fresh = Expr::operand(0) * (correction * factor);
    return map("moving_average", inputs, factor == 1 ? fresh : fresh + Expr::operand(1) * (1 - factor));
  };
  return {left(node, batch.y), running(3, batch.mean, 1),
          running(4, batch.variance, count / std::max(count - 1, 1.0))};
}

Tensor response_norm_of_input(NodeCall& node) {
  const Index radius = node.integer("depth_radius", 5);
  if (node.input_shape(0).size() != 4) refuse("it takes an image, not {}", to_string(node.input_shape(0)));
  return local_response_norm(node.input(0), radius, radius, node.number("bias", 1), node.number("alpha", 1),
                             node.number("beta", 0.5));
}

Tensor resize_image(NodeCall& node) {
  using enum Resampling::Coordinates;
  using enum Resampling::Method;
  const bool nearest = node.node().op == "ResizeNearestNeighbor";
  const bool corners = node.flag("align_corners");
  Resampling how{corners ? AlignCorners : Asymmetric, !nearest ? Linear : corners ? RoundHalfUp : Floor};
  how.as_tensorflow = true;
  if (node.flag("half_pixel_centers")) how.coordinates = nearest ? ShiftedHalfPixel : HalfPixel;
  Tensor x = node.input(0);
  const Dims size = node.known_dims(1);
  if (x.rank() != 4 || size.size() != 2)
    refuse("cannot resize {} to {}", to_string(x.shape()), to_string(size));
  if (!nearest) x = cast(x, node.simulated(DType::Float32));
  for (const int axis : {1, 2})
    x = resample(node, x, axis, size[axis - 1],
                 static_cast<double>(size[axis - 1]) / static_cast<double>(x.shape()[axis]), how);
  return x;
}

kernels::Collective replica_groups(NodeCall& node) {
  const Dims shape = node.input_shape(1);
  if (shape.size() != 2 || shape.product() == 0)
    refuse("group_assignment must be a matrix, not {}", to_string(shape));
  const std::vector<Index> members = node.known_list(1);
  kernels::Collective among{.replicas = node.plan().replicas};
  for (auto row = members.begin(); row != members.end(); row += shape[1])
    among.groups.emplace_back(row, row + shape[1]);
  return among;
}

}  // namespace

void add_tensorflow_networks(Dialect& ops) {
  ops.add("Conv2D Conv3D DepthwiseConv2dNative", [](NodeCall& node) { return left(node, convolved(node)); });
  ops.add("Conv2DTranspose", convolution_transposed);
  ops.add(
      "RandomUniform",
      [](NodeCall& node) {
        const std::optional<ElementType>& type = node.attribute("dtype").type;
        if (!type) node.reject("dtype");
        return random_uniform(node.graph(), {node.simulated(type->dtype()), node.known_dims(0)},
                              node.integer("seed", 0) ^ node.integer("seed2", 0));
      },
      OpRule::Depends::OnRun);
  ops.add("_FusedConv2D", [](NodeCall& node) {
    node.choice("filter_format", {"HWIO"});
    return left(node, fused_tail(node, convolved(node)));
  });
  ops.add("_FusedMatMul", [](NodeCall& node) {
    return fused_tail(
        node, matmul(node.input(0), node.input(1), node.flag("transpose_a"), node.flag("transpose_b")));
  });
  ops.add("BiasAdd BiasAddV1", [](NodeCall& node) { return left(node, entered(node) + node.input(1)); });
  ops.add("MaxPool MaxPool3D", pool_windows<Pooling::Max>);
  ops.add("AvgPool AvgPool3D", pool_windows<Pooling::Average>);
  ops.add("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", fused_batch_norm);
  ops.add("LRN", response_norm_of_input);
  ops.add("ResizeBilinear ResizeNearestNeighbor", resize_image);
  ops.add("DepthToSpace", [](NodeCall& node) {
    return left(node, depth_to_space(entered(node), node.integer("block_size")));
  });
  ops.add("SpaceToDepth", [](NodeCall& node) {
    return left(node, space_to_depth(entered(node), node.integer("block_size")));
  });
  ops.add("Softmax", [](NodeCall& node) { return softmax(node.input(0)); });
  ops.add("LogSoftmax", [](NodeCall& node) { return log_softmax(node.input(0)); });
  ops.add("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
          [](NodeCall& node) { return softmax_cross_entropy_rows(node.input(0), node.input(1)); });
  ops.add(
      "AllToAll",
      [](NodeCall& node) {
        return all_to_all(node.input(0), node.integer("split_dimension"), node.integer("concat_dimension"),
                          node.integer("split_count"), replica_groups(node));
      },
      OpRule::Depends::OnRun);
  ops.add(
      "CrossReplicaSum", [](NodeCall& node) { return all_reduce(node.input(0), replica_groups(node)); },
      OpRule::Depends::OnRun);
}

}  // namespace tilesim::frontends
