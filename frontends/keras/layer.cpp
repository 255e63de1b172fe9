#include "frontends/keras/layer.hpp"

#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/import/indexing.hpp"
#include "kernels/activations/activations.hpp"

namespace tilesim::frontends {
namespace {

std::vector<Index> positions_of(NodeCall& layer, int position, const std::string& name) {
  for (const std::string& key : {fmt::format("tensors.argument {}", position), "tensors." + name}) {
    if (layer.has(key)) return layer.attribute(key).integers;
  }
  return {};
}

/// Layers call their first argument by several names.
std::string first_argument(const NodeCall& layer) {
  for (const char* name : {"sequences", "query", "x", "x1"}) {
    if (layer.has(std::string("tensors.") + name)) return name;
  }
  return "inputs";
}

void read_array(const graph::Argument& given, int axis, Dims& shape, std::vector<double>& values) {
  if (given.kind != graph::Argument::Kind::List)
    return values.push_back(given.text == "true" ? 1 : given.text == "false" ? 0 : parse_number(given.text));
  if (axis == shape.size()) shape.push_back(std::ssize(given.items));
  for (const graph::Argument& item : given.items) read_array(item, axis + 1, shape, values);
}

/// Those that the model file lacks, or that Keras 2 defines in another way.
std::optional<Expr> own_activation(const std::string& name, Index keras_version) {
  const Expr x = Expr::operand(0);
  const Expr is_far = call(Fn::Greater, call(Fn::Abs, x), 0.5);
  if (name == "hard_sigmoid" && keras_version < 3) return clamp(x * 0.2 + 0.5, 0, 1);
  if (name == "celu") return activation_formula(x, "elu");
  if (name == "hard_tanh") return clamp(x, -1, 1);
  if (name == "tanh_shrink") return x - call(Fn::Tanh, x);
  if (name == "hard_shrink") return select(is_far, x, 0);
  if (name == "soft_shrink") return select(is_far, x - 0.5 * call(Fn::Sign, x), 0);
  if (name == "squareplus") return (x + call(Fn::Sqrt, x * x + 4)) * 0.5;
  if (name == "sparse_sigmoid") return clamp((x + 1) * 0.5, 0, 1);
  if (name != "sparse_plus") return std::nullopt;
  const Expr shifted = call(Fn::Relu, x + 1);
  return select(call(Fn::Less, x, 1), shifted * shifted * 0.25, x);
}

}  // namespace

DType compute_type(NodeCall& layer) {
  const std::string key = layer.has("dtype.name") ? "dtype.name" : "dtype";
  layer.skip("dtype");
  if (layer.node().op.starts_with("ops.")) return layer.simulated(DType::Float32);
  const int policy = layer.choice(key, {"float32", "float64", "float16", "mixed_float16", "bfloat16",
                                        "mixed_bfloat16", "int32", "int64"});
  return layer.simulated(
      std::array{DType::Float32, DType::Float16, DType::BFloat16, DType::Float32}[policy / 2]);
}

Tensors tensors_given(NodeCall& layer, int position, const std::string& name) {
  // Ops have no policy, and ids keep all their digits.
  const bool casts = !layer.node().op.starts_with("ops.") && layer.node().op != "Embedding";
  Tensors tensors;
  for (const Index input : positions_of(layer, position, name)) {
    const Tensor x = layer.optional_input(static_cast<int>(input));
    tensors.push_back(x && casts && is_float(x.dtype()) ? cast(x, compute_type(layer)) : x);
  }
  return tensors;
}

Tensor tensor_given(NodeCall& layer, int position, const std::string& name) {
  const Tensors tensors = tensors_given(layer, position, name);
  if (tensors.size() > 1) refuse("it takes one tensor as '{}', and got {}", name, tensors.size());
  return tensors.empty() ? Tensor{} : tensors[0];
}

Tensors masks_carried(NodeCall& layer, int position, const std::string& name) {
  Tensors masks;
  for (const Index input : positions_of(layer, position, position == 0 ? first_argument(layer) : name))
    masks.push_back(layer.mask_of(static_cast<int>(input)));
  return masks;
}

Tensors first_inputs(NodeCall& layer) {
  Tensors inputs = tensors_given(layer, 0, first_argument(layer));
  if (inputs.empty() || std::ranges::count(inputs, Tensor{}) > 0) refuse("an input is missing");
  return inputs;
}

Tensor first_input(NodeCall& layer) {
  const Tensors inputs = first_inputs(layer);
  if (inputs.size() > 1) refuse("it takes 1 input, and got {}", inputs.size());
  if (inputs[0].rank() == 0 && !layer.node().op.starts_with("ops."))
    refuse("its input has no axis for the batch");
  return inputs[0];
}

Tensor float_input(NodeCall& layer) { return cast(first_input(layer), compute_type(layer)); }

Tensor input_mask(NodeCall& layer) {
  const Tensors named = tensors_given(layer, -1, "mask");
  if (!named.empty() && named[0]) return cast(named[0], DType::Bool);
  const Tensors carried = masks_carried(layer, 0, "");
  return carried.empty() ? Tensor{} : carried[0];
}

Tensor constant_given(NodeCall& layer, const std::string& key, DType dtype) {
  Dims shape;
  std::vector<double> values;
  at_place(key, [&] { read_array(layer.argument(key), 0, shape, values); });
  if (shape.product() != std::ssize(values)) layer.reject(key);
  return layer.constant(values, shape, dtype);
}

bool trains(NodeCall& layer) {
  // Keras 3 records the default of each call, and fit() overrides it.
  return (layer.version() >= 3 && layer.is_training()) || layer.flag("training", layer.is_training());
}

Tensor activated(Tensor x, const std::string& name, Index keras_version) {
  if (const std::optional<Expr> formula = own_activation(name, keras_version))
    return map(name, {x}, *formula);
  if (name != "glu") return activate(x, name);
  const Tensors halves = split_evenly(x, -1, 2);
  return map(name, halves, Expr::operand(0) * call(Fn::Sigmoid, Expr::operand(1)));
}

Tensor activated(NodeCall& layer, Tensor x, const std::string& key) {
  return activated(x, layer.text(key, "linear"), layer.version());
}

Tensor biased(NodeCall& layer, Tensor y) {
  return layer.flag("use_bias", true)
             ? y + keras_weight(layer, "bias", {y.shape().back()}, graph::Initializer{})
             : y;
}

Tensors as_op(NodeCall& layer, const std::string& op, const Tensors& inputs,
              std::map<std::string, graph::Argument> arguments) {
  for (const graph::Parameter& parameter : graph::find_layer_kind(op)->parameters) {
    if (layer.has(parameter.name) && parameter.name != "dtype")
      arguments.emplace(parameter.name, layer.argument(parameter.name));
  }
  return layer.build_layer(op, inputs, std::move(arguments), compute_type(layer));
}

void begin_keras_layer(NodeCall& layer) {
  // Each of these values asks for nothing beyond what the rules do.
  static const std::map<std::string, std::string> kNeutral{
      {"stateful", "false"}, {"time_major", "false"},      {"renorm", "false"}, {"synchronized", "false"},
      {"dropout", "0.0"},    {"recurrent_dropout", "0.0"}, {"groups", "1"},     {"use_gate", "false"}};
  for (const auto& [key, attribute] : layer.node().attributes) {
    const bool is_penalty =
        key.find("_regularizer") != std::string::npos || key.find("_constraint") != std::string::npos;
    const auto neutral = kNeutral.find(key);
    const bool is_neutral =
        neutral != kNeutral.end() && attribute.argument &&
        (attribute.argument->text == neutral->second || attribute.argument->text + ".0" == neutral->second);
    if (is_neutral || (is_penalty && !layer.is_training()) || (key.ends_with("dropout") && !trains(layer)))
      layer.skip(key);
  }
  layer.skip(
      "seed unroll implementation renorm_momentum input_length batch_input_shape autocast training function");
  compute_type(layer);
}

}  // namespace tilesim::frontends
