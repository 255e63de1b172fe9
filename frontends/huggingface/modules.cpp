#include "frontends/huggingface/modules.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "base/suggest.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/product/product.hpp"

namespace tilesim::frontends {

using boost::algorithm::replace_last_copy;

Modules::Modules(Graph& graph, const Config& config, Setting setting)
    : graph_(graph), config_(config), setting_(std::move(setting)), scope_(setting_.base) {}

void Modules::enter_layer(Index layer) {
  block_ = static_cast<int>(layer);
  scope_ = setting_.base + (layer < 0 ? "" : fmt::format("{}.{}.", config_.module("layers"), layer));
}

bool Modules::lacks(const std::string& tensor) const {
  return setting_.checkpoint != nullptr && !setting_.checkpoint->contains(tensor);
}

Tensor Modules::row(const std::string& name, const std::string& op, const std::function<Tensor()>& build) {
  const int layer = graph_.begin_layer({name, op, config_.at("").place, std::nullopt, block_});
  const Tensor result = at_place(graph_.place_of(layer), build);
  graph_.name(result, name);
  return result;
}

const MappedTensor& Modules::stored(const std::string& name, const Dims& shape) const {
  if (lacks(name)) refuse("the checkpoint has no tensor '{}'", name);
  const MappedTensor& tensor = setting_.checkpoint->at(name);
  tensor.check(shape);
  return tensor;
}

Tensor Modules::weight(const std::string& name, const Dims& shape, const Initializer& initializer) {
  const Tensor weight = graph_.weight(name, {setting_.dtype, shape}, initializer);
  if (setting_.checkpoint == nullptr) return weight;
  const MappedTensor& tensor = stored(name, shape);
  if (setting_.reads_values) weight.info().value = std::make_shared<HostTensor>(tensor.read());
  return weight;
}

Tensor Modules::stacked_weight(const std::string& name, Index count, const Dims& shape) {
  const Tensor weight = graph_.weight(name, {setting_.dtype, shape.inserted(0, count)}, kUsualWeights);
  if (setting_.checkpoint == nullptr) return weight;
  HostTensor all{setting_.dtype, weight.shape()};
  for (Index number = 0; number < count; ++number) {
    const MappedTensor& tensor = stored(replace_last_copy(name, "*", std::to_string(number)), shape);
    if (!setting_.reads_values) continue;
    const HostTensor part = tensor.read().as(all.dtype);
    all.bytes.insert(all.bytes.end(), part.bytes.begin(), part.bytes.end());
  }
  if (setting_.reads_values) weight.info().value = std::make_shared<HostTensor>(std::move(all));
  return weight;
}

Tensor Modules::linear(const std::string& name, Tensor x, Index features, bool bias) {
  const bool by_input = block_ >= 0 && config_.flag("kernels_by_input");
  const Dims shape = by_input ? Dims{x.shape().back(), features} : Dims{features, x.shape().back()};
  const Tensor y = matmul(x, weight(name + ".weight", shape), false, !by_input);
  return bias ? y + weight(name + ".bias", {features}, Initializer::constant(0)) : y;
}

Tensor Modules::norm(const std::string& name, Tensor x) {
  const Dims shape{x.shape().back()};
  const Field epsilon = config_.at("epsilon");
  if (!(epsilon.number() >= 0)) epsilon.reject("cannot be negative");
  const std::string kind = config_.at("norm").word();
  if (kind == "rms")
    return rms_norm(x, weight(name + ".weight", shape, Initializer::constant(1)), {-1}, epsilon.number());
  if (kind == "rms_from_one") {
    const Tensor offset = weight(name + ".weight", shape, Initializer::constant(0));
    return rms_norm(x, map("add", {offset}, Expr::operand(0) + 1), {-1}, epsilon.number());
  }
  // Checkpoints that were converted from TensorFlow keep its names.
  const bool old = lacks(name + ".weight") && !lacks(name + ".gamma");
  const Tensor gamma = weight(name + (old ? ".gamma" : ".weight"), shape, Initializer::constant(1));
  const Tensor beta = weight(name + (old ? ".beta" : ".bias"), shape, Initializer::constant(0));
  return layer_norm(x, gamma, beta, {-1}, epsilon.number()).y;
}

Tensor Modules::norm_row(const std::string& role, Tensor x) {
  if (!has(role)) return x;
  return row(name(role), config_.at("norm").word() == "layer" ? "layer_norm" : "rms_norm",
             [&] { return norm(name(role), x); });
}

Tensor Modules::activated(const std::string& key, Tensor x) const {
  const Field function = config_.at(key);
  const std::vector<std::string> exact{"gelu", "gelu_python"};
  const std::vector<std::string> approximate{"gelu_new", "gelu_fast", "gelu_accurate", "gelu_pytorch_tanh",
                                             "gelu_python_tanh"};
  std::vector<std::string> names{"silu", "swish",     "relu",   "relu6",      "sigmoid", "tanh",
                                 "mish", "hardswish", "linear", "quick_gelu", "relu2",   "leaky_relu"};
  names.insert(names.end(), exact.begin(), exact.end());
  names.insert(names.end(), approximate.begin(), approximate.end());
  const std::string& word = function.word();
  const std::string name = names[at_place(function.key, [&] { return choose("activation", word, names); })];
  if (name.starts_with("gelu")) return gelu(x, std::ranges::count(approximate, name) > 0);
  const Expr value = Expr::operand(0);
  const Expr positive = call(Fn::Relu, value);
  if (name == "quick_gelu") return map(name, {x}, value * call(Fn::Sigmoid, value * 1.702));
  if (name == "relu2") return map(name, {x}, positive * positive);
  if (name == "leaky_relu") return map(name, {x}, call(Fn::Max, value, value * 0.01));
  return activate(x, name);
}

double Modules::dropout_rate(const std::string& key) const {
  const Field rate = config_.at(key);
  if (!setting_.training || rate.is_null()) return 0;
  if (!(rate.number() >= 0 && rate.number() < 1)) rate.reject("must lie in [0, 1)");
  return rate.number();
}

Tensor Modules::dropped(const std::string& key, Tensor x) const { return dropout(x, dropout_rate(key)); }

}  // namespace tilesim::frontends
