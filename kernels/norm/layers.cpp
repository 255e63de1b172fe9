#include "graph/layer.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

std::vector<Parameter> with_common_parameters(std::vector<Parameter> parameters) {
  parameters.push_back({"epsilon", "0.001", "added to the variance"});
  parameters.push_back({"center", "true", "add the weight beta"});
  parameters.push_back({"scale", "true", "multiply by the weight gamma"});
  return parameters;
}

struct Affine {
  Tensor gamma;
  Tensor beta;
};

Affine affine_weights(const LayerCall& layer, const Dims& shape) {
  const TensorType type{layer.input().dtype(), shape};
  return {layer.flag("scale") ? layer.weight("gamma", type, Initializer::constant(1)) : Tensor{},
          layer.flag("center") ? layer.weight("beta", type, Initializer::constant(0)) : Tensor{}};
}

Index channel_count(const LayerCall& layer) {
  return layer.input().shape()[normalize_axis(layer.integer("axis"), layer.input().rank())];
}

double epsilon_of(const LayerCall& layer) {
  if (layer.number("epsilon") < 0) layer.reject("epsilon", "it cannot be negative");
  return layer.number("epsilon");
}

/// A weight that has the extents of x's `axes`, reshaped so that it broadcasts to x.
Tensor along_axes(Tensor weight, Tensor x, const Dims& axes) {
  if (!weight || axes.empty()) return weight;
  Dims shape = Dims::filled(x.rank(), 1);
  for (const Index axis : axes) shape[axis] = x.shape()[axis];
  return reshape(weight, shape.sub(static_cast<int>(axes[0]), x.rank()));
}

Tensors build_batch_norm(const LayerCall& layer) {
  const Tensor x = layer.input();
  const TensorType vector{x.dtype(), {channel_count(layer)}};
  const double momentum = layer.number("momentum");
  if (momentum < 0 || momentum > 1) layer.reject("momentum", "it must lie in [0, 1]");
  const auto [gamma, beta] = affine_weights(layer, vector.shape);
  const bool training = layer.has("training") ? layer.flag("training") : layer.training;
  // In 16 bits, an update of a hundredth would mostly be rounded away.
  const TensorType moving{training ? DType::Float32 : x.dtype(), vector.shape};
  const Tensor mean = layer.weight("moving_mean", moving, Initializer::constant(0), false);
  const Tensor variance = layer.weight("moving_variance", moving, Initializer::constant(1), false);
  if (!training)
    return {batch_norm_inference(x, gamma, beta, mean, variance, epsilon_of(layer), layer.integer("axis"))};
  const Normalized batch = batch_norm_training(x, gamma, beta, epsilon_of(layer), layer.integer("axis"));
  update_moving_statistics(mean, variance, batch, momentum);
  return {batch.y};
}

Tensors build_group_norm(const LayerCall& layer) {
  const Index channels = channel_count(layer);
  const Index groups = layer.integer("groups") == -1 ? channels : layer.positive("groups");
  const auto [gamma, beta] = affine_weights(layer, {channels});
  return {group_norm(layer.input(), gamma, beta, groups, epsilon_of(layer), layer.integer("axis"),
                     layer.flag("strided_channel_grouping") ? Grouping::Strided : Grouping::Conventional)};
}

Tensors build_instance_norm(const LayerCall& layer) {
  const auto [gamma, beta] = affine_weights(layer, {channel_count(layer)});
  return {instance_norm(layer.input(), gamma, beta, epsilon_of(layer), layer.integer("axis"))};
}

Tensors build_layer_norm(const LayerCall& layer) {
  const Tensor x = layer.input();
  const Dims axes = normalize_axes(layer.integers("axis"), x.rank());
  const auto [gamma, beta] = affine_weights(layer, x.shape().picked(axes));
  const Tensor scale = along_axes(gamma, x, axes);
  return {layer_norm(x, scale, along_axes(beta, x, axes), axes, epsilon_of(layer)).y};
}

Tensors build_rms_norm(const LayerCall& layer) {
  const Tensor x = layer.input();
  const Dims axes = normalize_axes(layer.integers("axis"), x.rank());
  const Tensor gamma = layer.weight("gamma", {x.dtype(), x.shape().picked(axes)}, Initializer::constant(1));
  return {rms_norm(x, along_axes(gamma, x, axes), axes, epsilon_of(layer))};
}

const RegisterLayer kBatchNormLayer({
    .name = "batch_norm",
    .aliases = {"BatchNormalization"},
    .summary = "Normalises each channel: in training over the batch, else with moving statistics.",
    .parameters = with_common_parameters({{"axis", "-1", "the channels' axis"},
                                          {"momentum", "0.99", "of the moving statistics"},
                                          {"training", "none", "default: whether the model trains"}}),
    .build = build_batch_norm,
});

const RegisterLayer kGroupNormLayer({
    .name = "group_norm",
    .aliases = {"GroupNormalization"},
    .summary = "Normalises each group of channels of each sample.",
    .parameters = with_common_parameters({{"groups", "32", "must divide the channels; -1 for one each"},
                                          {"axis", "-1", "the channels' axis"},
                                          {"strided_channel_grouping", "false",
                                           "put channel c in group c mod groups"}}),
    .build = build_group_norm,
});

const RegisterLayer kInstanceNormLayer({
    .name = "instance_norm",
    .aliases = {"InstanceNormalization"},
    .summary = "Normalises each channel of each sample.",
    .parameters = with_common_parameters({{"axis", "-1", "the channels' axis"}}),
    .build = build_instance_norm,
});

const RegisterLayer kLayerNormLayer({
    .name = "layer_norm",
    .aliases = {"LayerNormalization"},
    .summary = "Normalises along some axes.",
    .parameters = with_common_parameters({{"axis", "-1", "one axis or a list"}}),
    .build = build_layer_norm,
});

const RegisterLayer kRmsNormLayer({
    .name = "rms_norm",
    .aliases = {"RMSNormalization"},
    .summary = "Divides by the root mean square along some axes, and multiplies by the weight gamma.",
    .parameters = {{"axis", "-1", "one axis or a list"}, {"epsilon", "1e-6", "added to the mean square"}},
    .build = build_rms_norm,
});

}  // namespace
}  // namespace tilesim::kernels
