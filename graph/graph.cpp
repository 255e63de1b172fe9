#include "graph/graph.hpp"

#include <cmath>

#include "base/suggest.hpp"
#include "graph/op.hpp"

namespace tilesim::graph {
namespace {

constexpr int kMostTensors = 1'000'000;

}  // namespace

Initializer Initializer::glorot_uniform(Index fan_in, Index fan_out) {
  const double limit = std::sqrt(6.0 / (static_cast<double>(fan_in) + static_cast<double>(fan_out)));
  return {Kind::Uniform, -limit, limit};
}

Tensor Graph::declare(TensorInfo info) {
  const Dims& shape = info.type.shape;
  if (std::ranges::any_of(shape, [](Index extent) { return extent < 0; })) {
    refuse("the shape {} has a negative size", to_string(shape));
  }
  // An empty tensor still has strides.
  double elements = 1;
  for (const Index extent : shape) elements *= static_cast<double>(std::max<Index>(extent, 1));
  if (elements > kMostElements) {
    refuse("the shape {} overflows the limit of 2^44 elements in a tensor", to_string(shape));
  }
  if (tensor_count() == kMostTensors) refuse("the model's ops make more than {} tensors", kMostTensors);
  info.layer = origin.layer;
  const TensorId id = tensor_count();
  tensors_.push_back(std::move(info));
  successor_.push_back(id);
  const Tensor tensor{this, id};
  if (!tensor.info().name.empty()) name(tensor, tensor.info().name);
  return tensor;
}

Tensor Graph::input(const std::string& name, const TensorType& type) {
  return declare({name, type, Role::Input});
}

Tensor Graph::weight(const std::string& name, const TensorType& type, const Initializer& initializer,
                     bool trainable) {
  return declare({name, type, Role::Weight, -1, trainable, initializer});
}

Tensor Graph::state(const std::string& name, const TensorType& type, const Initializer& initializer) {
  return declare({name, type, Role::State, -1, false, initializer});
}

Tensor Graph::constant(HostTensor value) {
  const DType dtype = value.dtype;
  return constant(std::move(value), dtype);
}

Tensor Graph::constant(HostTensor value, DType dtype) {
  const Tensor tensor = declare({"", {dtype, value.shape}, Role::Constant});
  if (dtype != value.dtype) value = value.as(dtype);
  tensor.info().value = std::make_shared<HostTensor>(std::move(value));
  return tensor;
}

Tensor Graph::scalar(double value, DType dtype) {
  return constant(HostTensor::from_doubles(dtype, {}, {&value, 1}));
}

Tensors Graph::add(OpPtr op, const Tensors& inputs) {
  Node node{std::move(op), {}, {}, origin};
  for (const Tensor& input : inputs) {
    ensure(input.graph == this, "a node's inputs belong to its graph");
    node.inputs.push_back(current(input.id));
  }
  for (const TensorType& type : node.op->infer(types(node.inputs)))
    node.outputs.push_back(declare({"", type}).id);
  nodes_.push_back(std::move(node));
  return tensors(nodes_.back().outputs);
}

int Graph::begin_layer(Layer layer) {
  origin.layer = static_cast<int>(layers_.size());
  layers_.push_back(std::move(layer));
  return origin.layer;
}

void Graph::name(Tensor tensor, const std::string& name) {
  if (!names_.emplace(name, tensor.id).second) refuse("the name '{}' is used twice", name);
  if (tensor.info().name.empty()) tensor.info().name = name;
}

Tensor Graph::find(const std::string& name) {
  const auto found = names_.find(name);
  return found == names_.end() ? Tensor{} : tensor(found->second);
}

Tensor Graph::get(const std::string& name) {
  if (const Tensor found = find(name)) return found;
  std::vector<std::string> known;
  for (const auto& entry : names_) known.push_back(entry.first);
  refuse_unknown("tensor", name, known);
}

TensorId Graph::current(TensorId id) const {
  while (successor_[id] != id) id = successor_[id];
  return id;
}

Tensors Graph::tensors(const std::vector<TensorId>& ids) {
  Tensors result;
  for (const TensorId id : ids) result.push_back(tensor(id));
  return result;
}

std::vector<TensorType> Graph::types(const std::vector<TensorId>& ids) const {
  std::vector<TensorType> result;
  result.reserve(ids.size());
  for (const TensorId id : ids) result.push_back(info(id).type);
  return result;
}

std::string Graph::place_of(int layer) const {
  if (layer < 0) return {};
  const Layer& named = layers_[layer];
  return fmt::format("{}{}layer '{}'", named.place, named.place.empty() ? "" : ": ", named.name);
}

void Graph::rewrite(const std::function<std::optional<Tensors>(const Node&)>& replace) {
  const Origin before = origin;
  for (Node& node : std::exchange(nodes_, {})) {
    for (TensorId& input : node.inputs) input = current(input);
    origin = node.origin;
    std::optional<Tensors> replacements;
    try {
      replacements = replace(node);
    } catch (const InputError& error) {
      if (node.origin.layer < 0) throw;
      refuse("{}: {}", place_of(node.origin.layer), error.what());
    }
    if (!replacements) {
      nodes_.push_back(std::move(node));
      continue;
    }
    ensure(replacements->size() == node.outputs.size(), "a rewrite replaces every output");
    for (std::size_t output = 0; output < node.outputs.size(); ++output) {
      const TensorInfo& old = info(node.outputs[output]);
      const Tensor next = (*replacements)[output];
      ensure(next.type() == old.type, "a rewrite keeps each output's type and shape");
      if (next.info().name.empty()) next.info().name = old.name;
      successor_[node.outputs[output]] = next.id;
    }
  }
  origin = before;
}

void Graph::prune(const std::vector<TensorId>& roots) {
  std::vector<bool> needed(tensors_.size());
  for (const TensorId root : roots) needed[current(root)] = true;
  std::vector<Node> kept;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    const bool read = std::ranges::any_of(node->outputs, [&](TensorId id) { return needed[id]; });
    if (!read && !node->op->has_side_effects()) continue;
    for (const TensorId input : node->inputs) needed[input] = true;
    kept.push_back(std::move(*node));
  }
  nodes_.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

std::vector<TensorId> ids_of(const Tensors& tensors) {
  std::vector<TensorId> ids;
  for (const Tensor& tensor : tensors) ids.push_back(tensor.id);
  return ids;
}

}  // namespace tilesim::graph
