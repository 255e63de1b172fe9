// Keras's layers. Most are the model file's ops under another name.
#include "base/words.hpp"
#include "frontends/import/images.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/weights.hpp"
#include "kernels/activations/activations.hpp"

namespace tilesim::frontends {
namespace {

using graph::Argument;
using LayerArguments = std::map<std::string, Argument>;

/// Each of these values asks for nothing beyond what the op does.
void skip_neutral_settings(NodeCall& layer) {
  static const std::map<std::string, std::string> kNeutral{
      {"data_format", "channels_last"}, {"mask_zero", "false"},   {"stateful", "false"},
      {"time_major", "false"},          {"renorm", "false"},      {"rms_scaling", "false"},
      {"synchronized", "false"},        {"merge_mode", "concat"}, {"dropout", "0.0"},
      {"recurrent_dropout", "0.0"}};
  for (const auto& [key, attribute] : layer.node().attributes) {
    const std::string own = key.substr(key.find('.') + 1);
    const bool only_in_training = own.ends_with("dropout") || key.find("_regularizer") != std::string::npos ||
                                  key.find("_constraint") != std::string::npos;
    const bool is_neutral =
        kNeutral.contains(own) && attribute.argument && attribute.argument->text == kNeutral.at(own);
    if (is_neutral || (only_in_training && !layer.is_training())) layer.skip(key);
  }
  layer.skip(
      "seed unroll implementation zero_output_for_mask renorm_momentum input_length batch_input_shape "
      "autocast");
}

DType compute_type(NodeCall& layer) {
  const std::string key = layer.has("dtype.name") ? "dtype.name" : "dtype";
  layer.skip("dtype");
  const int policy = layer.choice(key, {"float32", "float64", "float16", "mixed_float16", "bfloat16",
                                        "mixed_bfloat16", "int32", "int64"});
  return std::array{DType::Float32, DType::Float16, DType::BFloat16, DType::Float32}[policy / 2];
}

/// Keras casts floats to the layer's type.
Tensors layer_inputs(NodeCall& layer) {
  Tensors inputs = layer.inputs();
  for (Tensor& input : inputs) {
    if (is_float(input.dtype())) input = cast(input, layer.simulated(compute_type(layer)));
  }
  return inputs;
}

/// Those of the config, under `prefix`, that the op takes.
LayerArguments arguments_for(NodeCall& layer, const std::string& op, const std::string& prefix = "") {
  const graph::LayerKind* kind = graph::find_layer_kind(op);
  if (kind == nullptr) layer.reject("layer");
  LayerArguments arguments;
  for (const graph::Parameter& parameter : kind->parameters) {
    const std::string key = prefix + parameter.name;
    if (!layer.has(key) || parameter.name == "dtype") continue;
    Argument& argument = arguments[parameter.name] = layer.argument(key);
    if (layer.version() < 3 && argument.text == "hard_sigmoid") argument.text = "hard_sigmoid_keras2";
  }
  if (kind->name == "leaky_relu" && layer.has("alpha")) arguments["negative_slope"] = layer.argument("alpha");
  if (kind->name == "batch_norm" && !layer.flag("trainable", true))
    arguments["training"] = Argument::of("false");
  // Only these two ops have a training mode to ask for.
  if (kind->name != "batch_norm" && kind->name != "dropout" && !layer.flag("training"))
    layer.skip("training");
  return arguments;
}

/// Adds what every layer shares to `build`.
template <auto build>
Tensors keras_layer(NodeCall& layer) {
  const int first_tensor = layer.graph().tensor_count();
  if (layer.has(kSharedLayer) &&
      std::ranges::any_of(keys_of(layer.node().attributes),
                          [](const std::string& key) { return key.ends_with("_initializer"); }))
    refuse("calling a layer with weights more than once is not implemented");
  layer.skip(kSharedLayer);
  skip_neutral_settings(layer);
  compute_type(layer);
  Tensors results = build(layer, layer_inputs(layer));
  set_up_keras_weights(layer, first_tensor);
  return results;
}

Tensors as_op(NodeCall& layer, const std::string& op, const Tensors& inputs) {
  return layer.build_layer(op, inputs, arguments_for(layer, op), compute_type(layer));
}

Tensors same_op(NodeCall& layer, const Tensors& inputs) {
  const std::string& op = layer.node().op;
  return as_op(layer, op.substr(op.find('.') + 1), inputs);
}

Tensors embedding_layer(NodeCall& layer, const Tensors& /*inputs*/) {
  return as_op(layer, "embedding", {cast(layer.input(0), DType::Int32)});
}

Tensors attention_layer(NodeCall& layer, const Tensors& inputs) {
  if (inputs[0].rank() != 3 || layer.dims("attention_axes", Dims{1}) != Dims{1})
    refuse("only attention along axis 1 of three is implemented");
  for (const char* key : {"return_attention_scores", "use_gate"}) {
    if (layer.flag(key)) layer.reject(key);
  }
  layer.skip("query_shape key_shape value_shape");
  return same_op(layer, inputs);
}

Tensors both_directions(NodeCall& layer, const Tensors& inputs) {
  const std::string cell = layer.choice("layer", {"LSTM", "GRU"}) == 0 ? "lstm" : "gru";
  LayerArguments arguments = arguments_for(layer, cell, "layer.");
  if (layer.flag("layer.go_backwards")) layer.reject("layer.go_backwards");
  arguments["bidirectional"] = Argument::of("true");
  for (const auto& [key, attribute] : layer.node().attributes) {
    const std::string own = key.substr(key.find('.') + 1);
    const auto forward = layer.node().attributes.find("layer." + own);
    const bool mirrors =
        key.starts_with("backward_layer") && (own == key || own == "go_backwards" ||
                                              (forward != layer.node().attributes.end() &&
                                               forward->second.argument->text == attribute.argument->text));
    if (mirrors || own == "name" || own.starts_with("dtype") || own == "unroll" ||
        own == "zero_output_for_mask" || own == "implementation" || (own == "trainable" && layer.flag(key)))
      layer.skip(key);
  }
  return layer.build_layer(cell, inputs, std::move(arguments), compute_type(layer));
}

Slides keras_slides(NodeCall& layer, Tensor x, const std::string& size_key) {
  const Dims sizes = layer.dims(size_key);
  const Dims ones = Dims::filled(sizes.size(), 1);
  Slides slides = make_slides(x, sizes, layer.dims("strides", size_key == "pool_size" ? sizes : ones),
                              layer.dims("dilation_rate", ones));
  const int padding = layer.choice("padding", {"valid", "same", "causal"});
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (padding == 1) slides[axis] = slides[axis].with_same_padding(x.shape()[axis + 1]);
    if (padding == 2) set_padding(slides[axis], slides[axis].reach() - 1, 0);
  }
  return slides;
}

Tensors biased_and_activated(NodeCall& layer, Tensor y) {
  if (layer.flag("use_bias", true))
    y = y + layer.graph().weight(layer.node().name + "/bias", {y.dtype(), {y.shape().back()}}, {});
  const std::string activation = layer.text("activation", "linear");
  if (layer.version() < 3 && activation == "hard_sigmoid") layer.reject("activation");
  return {activate(y, activation)};
}

Tensors convolution_layer(NodeCall& layer, const Tensors& inputs) {
  const Tensor x = inputs[0];
  const Slides slides = keras_slides(layer, x, "kernel_size");
  const Index groups = layer.integer("groups", 1);
  if (groups < 1) layer.reject("groups");
  const Dims shape = layer.dims("kernel_size").joined({x.shape().back() / groups, layer.integer("filters")});
  return biased_and_activated(layer,
                              convolve(x, keras_kernel(layer, "kernel", x.dtype(), shape), slides, groups));
}

Tensors separable_layer(NodeCall& layer, const Tensors& inputs) {
  const Tensor x = inputs[0];
  const Slides slides = keras_slides(layer, x, "kernel_size");
  const Dims sizes = layer.dims("kernel_size");
  if (layer.integer("groups", 1) != 1) layer.reject("groups");
  const Tensor deep = keras_kernel(layer, "depthwise_kernel", x.dtype(),
                                   sizes.joined({x.shape().back(), layer.integer("depth_multiplier", 1)}));
  const Tensor y = convolve(x, reshape(deep, sizes.joined({1, -1})), slides, x.shape().back());
  const Dims shape = Dims::filled(sizes.size(), 1).joined({y.shape().back(), layer.integer("filters")});
  return biased_and_activated(
      layer, convolve(y, keras_kernel(layer, "pointwise_kernel", x.dtype(), shape), Slides(sizes.size()), 1));
}

Tensors transposed_layer(NodeCall& layer, const Tensors& inputs) {
  const Tensor x = inputs[0];
  Slides slides = keras_slides(layer, x, "kernel_size");
  if (layer.integer("groups", 1) != 1) layer.reject("groups");
  Dims shape = x.shape().with(x.rank() - 1, layer.integer("filters"));
  for (int axis = 0; axis < std::ssize(slides); ++axis) {
    graph::Slide& slide = slides[axis];
    const bool same = layer.choice("padding", {"valid", "same"}) == 1;
    shape[axis + 1] = checked_mul(shape[axis + 1], slide.stride) +
                      (same ? 0 : std::max<Index>(slide.reach() - slide.stride, 0));
    if (same) slide = slide.with_same_padding(shape[axis + 1]);
  }
  const Tensor kernel = keras_kernel(layer, "kernel", x.dtype(),
                                     layer.dims("kernel_size").joined({shape.back(), x.shape().back()}));
  return biased_and_activated(layer, convolve_transposed(x, kernel, slides, 1, shape));
}

template <Pooling pooling>
Tensors pooling_layer(NodeCall& layer, const Tensors& inputs) {
  return {pool(inputs[0], keras_slides(layer, inputs[0], "pool_size"), pooling)};
}

Tensors upsampling_layer(NodeCall& layer, const Tensors& inputs) {
  Tensor x = inputs[0];
  const Dims factors = layer.dims("size");
  if (factors.size() != x.rank() - 2) layer.reject("size");
  const bool nearest = layer.choice("interpolation", {"nearest", "bilinear"}) == 0;
  const Resampling how =
      nearest ? Resampling{Resampling::Coordinates::Asymmetric, Resampling::Method::Floor} : Resampling{};
  for (int axis = 1; axis <= factors.size(); ++axis)
    x = resample(layer, x, axis, checked_mul(x.shape()[axis], factors[axis - 1]),
                 static_cast<double>(factors[axis - 1]), how);
  return {x};
}

}  // namespace

const Dialect& keras_dialect() {
  static const Dialect kDialect = [] {
    constexpr auto kOnRun = OpRule::Depends::OnRun;
    Dialect layers{.name = "Keras",
                   .source_ops = {"Functional", "InputLayer", "Sequential"},
                   .advice = [](const std::string& /*op*/) -> std::string {
                     return "an ONNX export of the model may avoid them";
                   }};
    layers.add(
        "Activation Add Average AveragePooling2D BatchNormalization Concatenate Conv2D Dense DepthwiseConv2D "
        "Dropout "
        "ELU Flatten GlobalAveragePooling1D GlobalAveragePooling2D GlobalMaxPooling1D GlobalMaxPooling2D "
        "GroupNormalization GRU Identity LayerNormalization LeakyReLU LSTM Maximum MaxPooling2D Minimum "
        "Multiply Permute "
        "ReLU Rescaling Reshape RMSNormalization Softmax Subtract ZeroPadding2D ops.Add ops.Gelu "
        "ops.Multiply ops.Subtract",
        keras_layer<same_op>, kOnRun);
    layers.add("Embedding", keras_layer<embedding_layer>, kOnRun);
    layers.add("MultiHeadAttention", keras_layer<attention_layer>, kOnRun);
    layers.add("Bidirectional", keras_layer<both_directions>, kOnRun);
    layers.add("Conv1D Conv3D", keras_layer<convolution_layer>, kOnRun);
    layers.add("SeparableConv1D SeparableConv2D", keras_layer<separable_layer>, kOnRun);
    layers.add("Conv1DTranspose Conv2DTranspose", keras_layer<transposed_layer>, kOnRun);
    layers.add("MaxPooling1D MaxPooling3D", keras_layer<pooling_layer<Pooling::Max>>, kOnRun);
    layers.add("AveragePooling1D AveragePooling3D", keras_layer<pooling_layer<Pooling::Average>>, kOnRun);
    layers.add("UpSampling1D UpSampling2D UpSampling3D", keras_layer<upsampling_layer>, kOnRun);
    return layers;
  }();
  return kDialect;
}

compiler::Model load_keras_model(const std::string& path, const LoadOptions& options) {
  return import_model(read_keras_model(path), keras_dialect(), options);
}

}  // namespace tilesim::frontends
