// The weights of Keras's layers: saved values, or initialisers.
#include <cmath>

#include "base/words.hpp"
#include "frontends/keras/layer.hpp"

namespace tilesim::frontends {
namespace {

using Draw = graph::Initializer;

struct Fans {
  double in = 1;
  double out = 1;
};

Fans fans_of(const Dims& shape) {
  if (shape.size() < 2) return {static_cast<double>(shape.product()), static_cast<double>(shape.product())};
  const auto taps = static_cast<double>(shape.sub(0, shape.size() - 2).product());
  return {taps * static_cast<double>(shape[shape.size() - 2]), taps * static_cast<double>(shape.back())};
}

Draw with_variance(double variance, Draw::Kind kind) {
  // The deviation of a unit normal that is cut off at 2.
  constexpr double kTruncatedDeviation = 0.87962566103423978;
  if (kind == Draw::Kind::Uniform) return {kind, -std::sqrt(3 * variance), std::sqrt(3 * variance)};
  return {kind, 0, std::sqrt(variance) / (kind == Draw::Kind::TruncatedNormal ? kTruncatedDeviation : 1)};
}

Draw read_initializer(NodeCall& layer, const std::string& key, const Dims& shape) {
  using enum Draw::Kind;
  const std::string name = layer.text(key);
  const auto number = [&](const std::string& own, double fallback) {
    return layer.number(key + "." + own, fallback);
  };
  const auto [in, out] = fans_of(shape);
  const Draw::Kind spread = name.ends_with("Uniform") ? Uniform : TruncatedNormal;
  layer.skip(fmt::format("{0}.seed {0}.dtype", key));
  if (name == "Zeros" || name == "Ones" || name == "Constant")
    return Draw::constant(number("value", name == "Ones" ? 1 : 0));
  if (name == "RandomUniform") return {Uniform, number("minval", -0.05), number("maxval", 0.05)};
  if (name == "RandomNormal" || name == "TruncatedNormal")
    return {name == "RandomNormal" ? Normal : TruncatedNormal, number("mean", 0), number("stddev", 0.05)};
  if (name.starts_with("Orthogonal") && number("gain", 1) == 1) return {Orthogonal};
  if (name.starts_with("Glorot")) return with_variance(2 / (in + out), spread);
  if (name.starts_with("He")) return with_variance(2 / in, spread);
  if (name.starts_with("Lecun")) return with_variance(1 / in, spread);
  if (name != "VarianceScaling") layer.reject(key);
  const double fan =
      std::array{in, out, (in + out) / 2}[layer.choice(key + ".mode", {"fan_in", "fan_out", "fan_avg"})];
  const int distribution =
      layer.choice(key + ".distribution", {"truncated_normal", "normal", "untruncated_normal", "uniform"});
  return with_variance(number("scale", 1) / fan,
                       std::array{TruncatedNormal, TruncatedNormal, Normal, Uniform}[distribution]);
}

/// "recurrent_kernel" has "recurrent_initializer", and a depthwise layer's "kernel" "depthwise_initializer".
std::string initializer_key(const NodeCall& layer, std::string role) {
  if (role == "kernel" && layer.has("depthwise_initializer")) role = "depthwise";
  return role.substr(0, role.find("_kernel")) + "_initializer";
}

void load_saved(NodeCall& layer, const std::vector<graph::TensorInfo*>& weights) {
  const std::vector<StoredTensor>& saved = *layer.node().saved;
  // Normalization also saves how many samples it has seen.
  const std::size_t count = weights.size() + (layer.node().op == "Normalization" ? 1 : 0);
  if (saved.size() != count) refuse("it has {} weights, and the file holds {} for it", count, saved.size());
  for (std::size_t at = 0; at < weights.size(); ++at) {
    graph::TensorInfo& weight = *weights[at];
    if (saved[at].shape() != weight.type.shape) {
      refuse("'{}' is {}, and the file holds {}", weight.name, to_string(weight.type.shape),
             to_string(saved[at].shape()));
    }
    weight.value = std::make_shared<memory::HostTensor>(saved[at].decode().value);
  }
}

}  // namespace

Tensor keras_weight(NodeCall& layer, const std::string& role, const Dims& shape,
                    const std::optional<Draw>& initializer) {
  const std::string name = layer.node().owner + "/" + role;
  if (const Tensor shared = layer.graph().find(name); shared && shared.info().role == graph::Role::Weight) {
    if (shared.shape() == shape) return shared;
    refuse("'{}' is {}, and this call needs {}", name, to_string(shared.shape()), to_string(shape));
  }
  if (std::ranges::any_of(shape, [](Index extent) { return extent < 1; }))
    refuse("'{}' cannot be {}", name, to_string(shape));
  const auto [in, out] = fans_of(shape);
  return layer.graph().weight(name, {compute_type(layer), shape},
                              initializer.value_or(with_variance(2 / (in + out), Draw::Kind::Uniform)));
}

void set_up_keras_weights(NodeCall& layer, graph::TensorId first) {
  const bool trainable = layer.flag("trainable", true);
  std::vector<graph::TensorInfo*> weights;
  for (graph::TensorId id = first; id < layer.graph().tensor_count(); ++id) {
    if (layer.graph().info(id).role == graph::Role::Weight) weights.push_back(&layer.graph().info(id));
  }
  if (layer.node().saved && !weights.empty()) load_saved(layer, weights);
  std::set<std::string> applied;
  for (graph::TensorInfo* weight : weights) {
    weight->trainable = weight->trainable && trainable;
    const std::string key = initializer_key(layer, weight->name.substr(weight->name.rfind('/') + 1));
    if (layer.node().saved || !layer.has(key)) continue;
    applied.insert(key);
    weight->initializer = read_initializer(layer, key, weight->type.shape);
    // An LSTM's forget gate starts at 1, and its other gates at 0.
    if (weight->value && layer.text(key) != "Zeros") layer.reject(key);
  }
  // The config also has initialisers for the weights that the layer goes without.
  for (const std::string& key : keys_of(layer.node().attributes)) {
    const std::size_t end = key.find("_initializer");
    if (end != std::string::npos && !applied.contains(key.substr(0, end) + "_initializer")) layer.skip(key);
  }
}

}  // namespace tilesim::frontends
