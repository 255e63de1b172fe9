// Dense layers, activations, normalisations, noise and preprocessing.
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/layer.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

using graph::Argument;
using graph::Initializer;

const Expr kInput = Expr::operand(0);
const Expr kOther = Expr::operand(1);
const Expr kThird = Expr::operand(2);

Tensors float_op(NodeCall& layer) { return as_op(layer, layer.node().op, {float_input(layer)}); }
Tensors shape_op(NodeCall& layer) { return as_op(layer, layer.node().op, {first_input(layer)}); }

Tensor dense_layer(NodeCall& layer) {
  const Tensor x = float_input(layer);
  const Tensor kernel = keras_weight(layer, "kernel", {x.shape().back(), layer.integer("units")});
  return activated(layer, biased(layer, numpy_matmul(x, kernel)));
}

Tensor einsum_dense(NodeCall& layer) {
  const Tensor x = float_input(layer);
  const std::string equation = layer.text("equation");
  std::string plain = equation;
  std::erase_if(plain, [](char letter) { return letter == '.' || letter == '>' || letter == ' '; });
  std::ranges::replace(plain, '-', ',');
  const std::vector<std::string> terms = split(plain, ',');
  const Argument given = layer.argument("output_shape");
  const std::vector<Argument> sizes = given.kind == Argument::Kind::List ? given.items : std::vector{given};
  if (terms.size() != 3 || std::ssize(terms[0]) > x.rank()) layer.reject("equation");
  // The output's shape lacks the batch and what "..." stands for.
  const bool leads = equation.starts_with("...");
  const bool trails = !leads && equation.find("...") != std::string::npos;
  const auto extent_of = [&](char letter) {
    if (const std::size_t axis = terms[0].find(letter); axis != std::string::npos)
      return x.shape()[static_cast<Index>(axis) + (leads ? x.rank() - std::ssize(terms[0]) : 0)];
    const std::size_t at = terms[2].find(letter) + (trails ? -1 : sizes.size() - terms[2].size());
    if (terms[2].find(letter) == std::string::npos || at >= sizes.size()) layer.reject("output_shape");
    return parse_integer(sizes[at].text);
  };
  Dims shape;
  for (const char letter : terms[1]) shape.push_back(extent_of(letter));
  Tensor y = einsum(equation, {x, keras_weight(layer, "kernel", shape)});
  if (!layer.has("bias_axes")) return activated(layer, y);
  const std::string axes = layer.text("bias_axes");
  Dims bias;
  for (const char letter : terms[2].substr(std::min(terms[2].find_first_of(axes), terms[2].size())))
    bias.push_back(axes.find(letter) != std::string::npos ? extent_of(letter) : 1);
  if (trails) bias = bias.joined(Dims::filled(y.rank() - static_cast<int>(terms[2].size()), 1));
  return activated(layer, y + keras_weight(layer, "bias", bias, Initializer{}));
}

Tensors embedding_layer(NodeCall& layer) {
  const Tensor ids = cast(first_input(layer), DType::Int32);
  if (layer.flag("mask_zero")) layer.set_mask(0, cast(ids, DType::Bool));
  return as_op(layer, "embedding", {ids});
}

Tensor masking_layer(NodeCall& layer) {
  const Tensor x = first_input(layer);
  const Tensors differs =
      map("masking", {x}, {{call(Fn::NotEqual, kInput, layer.number("mask_value", 0)), DType::Bool}});
  const Tensor mask = reduce(Reduction::Any, differs[0], {-1}, true);
  layer.set_mask(0, squeeze(mask, -1));
  return map("masking", {x, mask}, select(kOther, kInput, 0));
}

Tensors leaky_layer(NodeCall& layer) {
  if (!layer.has("alpha")) return float_op(layer);
  return as_op(layer, "leaky_relu", {float_input(layer)}, {{"negative_slope", layer.argument("alpha")}});
}

Tensor parametric_layer(NodeCall& layer) {
  const Tensor x = float_input(layer);
  Dims shape = x.shape();
  for (const Index axis : layer.dims("shared_axes", Dims{})) shape[normalize_axis(axis, x.rank())] = 1;
  return map("prelu", {x, keras_weight(layer, "alpha", shape.erased(0), Initializer{})},
             where_positive(kInput, kInput * kOther));
}

Tensor thresholded_layer(NodeCall& layer) {
  return map("relu", {float_input(layer)},
             select(call(Fn::Greater, kInput, layer.number("theta", 1)), kInput, 0));
}

Tensor softmax_layer(NodeCall& layer) {
  Tensor x = float_input(layer);
  const Tensor mask = tensor_given(layer, 1, "mask") ? tensor_given(layer, 1, "mask") : input_mask(layer);
  if (mask) x = map("mask", {x, mask}, select(kOther, kInput, x.dtype() == DType::Float16 ? -3e4 : -1e9));
  const Dims axes = kernels::normalize_axes(layer.dims("axis", Dims{-1}), x.rank());
  Tensor y;
  if (axes.size() == 1) {
    y = softmax(x, axes[0]);
  } else {
    Dims others;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!axes.contains(axis)) others.push_back(axis);
    }
    const Tensor rows = transpose(x, others.joined(axes));
    y = transpose(reshape(softmax(flatten_at(rows, others.size())), rows.shape()),
                  inverse_permutation(others.joined(axes)));
  }
  return mask && layer.version() >= 3 ? map("mask", {y, mask}, select(kOther, kInput, 0)) : y;
}

Tensors channel_norm(NodeCall& layer) {
  // Keras 2 writes a list once the layer is built.
  const Dims axes = layer.dims("axis", Dims{-1});
  if (axes.size() != 1) layer.reject("axis");
  std::map<std::string, Argument> arguments{{"axis", Argument::of(std::to_string(axes[0]))}};
  const bool is_batch_norm = layer.node().op == "BatchNormalization";
  const bool takes_statistics = !is_batch_norm || (trains(layer) && layer.flag("trainable", true));
  if (is_batch_norm) arguments["training"] = Argument::of(takes_statistics ? "true" : "false");
  if (takes_statistics && input_mask(layer))
    NodeCall::unsupported("statistics over a masked input are not implemented");
  layer.skip("fused");
  return as_op(layer, layer.node().op, {float_input(layer)}, std::move(arguments));
}

Tensors layer_norm_layer(NodeCall& layer) {
  if (layer.flag("rms_scaling")) layer.reject("rms_scaling");
  return float_op(layer);
}

Tensor unit_norm(NodeCall& layer) {
  const Tensor x = float_input(layer);
  const Tensor squares = reduce(Reduction::Sum, x * x, layer.dims("axis", Dims{-1}), true);
  return map("unit_norm", {x, squares},
             kInput * call(Fn::Rsqrt, call(Fn::Max, kOther, layer.version() < 3 ? 1e-12 : 1e-24)));
}

Tensor normalization_layer(NodeCall& layer) {
  const Tensor x = float_input(layer);
  const Dims axes = kernels::normalize_axes(layer.dims("axis", Dims{}), x.rank());
  Dims along = Dims::filled(x.rank(), 1);
  for (const Index axis : axes) along[axis] = x.shape()[axis];
  const auto statistic = [&](const std::string& key, double initial) {
    if (layer.has(key))
      return reshape(broadcast_to(constant_given(layer, key, x.dtype()), x.shape().picked(axes)), along);
    const Tensor weight = keras_weight(layer, key, x.shape().picked(axes), Initializer::constant(initial));
    weight.info().trainable = false;
    return reshape(weight, along);
  };
  const Tensors inputs{x, statistic("mean", 0), statistic("variance", 1)};
  const Expr deviation = call(Fn::Max, call(Fn::Sqrt, kThird), 1e-7);
  return map("normalization", inputs,
             layer.flag("invert") ? kOther + kInput * deviation : (kInput - kOther) / deviation);
}

Tensor rescaling_layer(NodeCall& layer) {
  Tensors inputs{first_input(layer)};
  const auto term = [&](const std::string& key) -> Expr {
    if (!layer.has(key)) return 0;
    if (layer.argument(key).kind != Argument::Kind::List) return layer.number(key);
    inputs.push_back(constant_given(layer, key, compute_type(layer)));
    return Expr::operand(static_cast<int>(inputs.size()) - 1);
  };
  const Expr scaled = kInput * term("scale");
  const Expr formula = scaled + term("offset");
  return map("rescaling", inputs, {{formula, compute_type(layer)}}).front();
}

Tensor category_encoding(NodeCall& layer) {
  if (layer.flag("sparse")) layer.reject("sparse");
  const int mode = layer.choice("output_mode", {"multi_hot", "count", "one_hot"});
  Tensor ids = cast(first_input(layer), DType::Int32);
  if (mode == 2 && ids.rank() > 1 && ids.shape().back() == 1) ids = squeeze(ids, -1);
  const Tensor rows = one_hot(ids, layer.integer("num_tokens"), compute_type(layer));
  return mode == 2 ? rows : reduce(mode == 0 ? Reduction::Max : Reduction::Sum, rows, {-2});
}

Tensor discretization(NodeCall& layer) {
  layer.choice("output_mode", {"int"});
  if (layer.flag("sparse")) layer.reject("sparse");
  layer.skip("num_bins epsilon");
  const Tensors passed =
      map("discretization",
          {expand_dims(first_input(layer), -1), constant_given(layer, "bin_boundaries", DType::Float32)},
          {{call(Fn::GreaterEqual, kInput, kOther), DType::Int32}});
  return reduce(Reduction::Sum, passed[0], {-1});
}

Tensors dropout_layer(NodeCall& layer) {
  return as_op(layer, "dropout", {first_input(layer)},
               {{"training", Argument::of(trains(layer) ? "true" : "false")}});
}

/// Drops whole channels, or whole samples.
Tensor shared_dropout(NodeCall& layer) {
  const Tensor x = first_input(layer);
  Dims noise = Dims::filled(x.rank(), 1).with(0, x.shape()[0]);
  const bool of_samples = layer.node().op == "StochasticDepth";
  const int channels =
      layer.choice("data_format", {"channels_last", "channels_first"}) == 0 ? x.rank() - 1 : 1;
  if (!of_samples) noise[channels] = x.shape()[channels];
  const double rate = layer.number(of_samples ? "drop_path_rate" : "rate");
  return trains(layer) ? dropout(x, rate, noise, layer.integer("seed", 0)) : x;
}

Tensor noise_layer(NodeCall& layer) {
  const Tensor x = float_input(layer);
  const std::string& op = layer.node().op;
  const double amount = layer.number(op == "GaussianNoise" ? "stddev" : "rate");
  if (!trains(layer) || amount == 0) {
    layer.skip("noise_shape");
    return x;
  }
  const auto draw = [&](Index stream) {
    return random_uniform(layer.graph(), x.type(), layer.integer("seed", 0) ^ stream);
  };
  if (op == "AlphaDropout") {
    constexpr double kSeluLimit = -1.7580993408473766;
    const double scale = 1 / std::sqrt((1 - amount) * (1 + amount * kSeluLimit * kSeluLimit));
    return map(
        "alpha_dropout", {x, draw(0)},
        (select(call(Fn::GreaterEqual, kOther, amount), kInput, kSeluLimit) - kSeluLimit * amount) * scale);
  }
  const Expr normal =
      call(Fn::Sqrt, -2 * call(Fn::Log, 1 - kOther)) * call(Fn::Cos, 2 * std::numbers::pi * kThird);
  return map("noise", {x, draw(0), draw(1)},
             op == "GaussianNoise" ? kInput + amount * normal
                                   : kInput * (1 + std::sqrt(amount / (1 - amount)) * normal));
}

Tensor activity_penalty(NodeCall& layer) {
  if (!layer.is_training()) layer.skip("l1 l2");
  return first_input(layer);
}

Tensor activation_layer(NodeCall& layer) { return activated(layer, float_input(layer)); }

Tensor layer_scale(NodeCall& layer) {
  return float_input(layer) * keras_weight(layer, "gamma", {layer.integer("projection_dim")},
                                           Initializer::constant(layer.number("init_values")));
}

Tensor repeat_vector(NodeCall& layer) {
  const Tensor x = first_input(layer);
  return broadcast_to(expand_dims(x, 1), x.shape().inserted(1, layer.integer("n")));
}

/// Before its layer it makes samples of the steps, and after it steps again.
Tensor time_distributed(NodeCall& layer) {
  const Tensor x = first_input(layer);
  if (x.rank() < 3) refuse("it takes [batch, steps, ...], not {}", to_string(x.shape()));
  const Tensor mask = input_mask(layer);
  if (const Tensor y = tensor_given(layer, -1, "results")) {
    layer.set_mask(0, mask);
    return reshape(y, y.shape().with(0, x.shape()[1]).inserted(0, x.shape()[0]));
  }
  const auto as_samples = [](Tensor t) { return reshape(t, t.shape().erased(0).with(0, -1)); };
  if (mask && mask.rank() > 2) layer.set_mask(0, as_samples(mask));
  return as_samples(x);
}

}  // namespace

void add_keras_core(Dialect& layers) {
  using enum Mask;
  add_layers<dense_layer, Passed>(layers, "Dense");
  add_layers<einsum_dense>(layers, "EinsumDense");
  add_layers<embedding_layer>(layers, "Embedding");
  add_layers<masking_layer>(layers, "Masking");
  add_layers<first_input, Passed>(layers, "Identity");
  add_layers<activation_layer, Passed>(layers, "Activation");
  add_layers<float_op, Passed>(layers, "ELU ReLU");
  add_layers<leaky_layer, Passed>(layers, "LeakyReLU");
  add_layers<parametric_layer, Passed>(layers, "PReLU");
  add_layers<thresholded_layer, Passed>(layers, "ThresholdedReLU");
  add_layers<softmax_layer, Passed>(layers, "Softmax");
  add_layers<channel_norm, Passed>(layers, "BatchNormalization GroupNormalization");
  add_layers<layer_norm_layer, Passed>(layers, "LayerNormalization");
  add_layers<float_op>(layers, "RMSNormalization");
  add_layers<unit_norm, Passed>(layers, "UnitNormalization");
  add_layers<normalization_layer, Passed>(layers, "Normalization");
  add_layers<rescaling_layer, Passed>(layers, "Rescaling");
  add_layers<category_encoding>(layers, "CategoryEncoding");
  add_layers<discretization>(layers, "Discretization");
  add_layers<dropout_layer, Passed>(layers, "Dropout");
  add_layers<shared_dropout, Passed>(layers, "SpatialDropout1D SpatialDropout2D SpatialDropout3D");
  add_layers<shared_dropout>(layers, "StochasticDepth");
  add_layers<noise_layer, Passed>(layers, "AlphaDropout GaussianDropout GaussianNoise");
  add_layers<activity_penalty, Passed>(layers, "ActivityRegularization");
  add_layers<layer_scale>(layers, "LayerScale");
  add_layers<shape_op>(layers, "Permute Reshape");
  add_layers<repeat_vector>(layers, "RepeatVector");
  add_layers<time_distributed>(layers, "TimeDistributed");
}

}  // namespace tilesim::frontends
