#include "frontends/import/fold.hpp"

#include <set>

namespace tilesim::frontends {
namespace {

constexpr Bytes kMostFoldedBytes = 512 * kMiB;

}  // namespace

std::vector<int> Folder::nodes_behind(graph::TensorId id) {
  for (; indexed_nodes_ < std::ssize(graph_.nodes()); ++indexed_nodes_) {
    for (const graph::TensorId output : graph_.nodes()[indexed_nodes_].outputs)
      producer_[output] = indexed_nodes_;
  }
  std::set<int> nodes;
  Bytes bytes = 0;
  for (std::vector<graph::TensorId> open{id}; !open.empty();) {
    const graph::TensorId next = open.back();
    open.pop_back();
    const graph::TensorInfo& info = graph_.info(next);
    if (info.value) continue;
    if (info.role != graph::Role::Result) refuse("it needs the value of '{}', which was not read", info.name);
    if (!nodes.insert(producer_.at(next)).second) continue;
    bytes += info.type.bytes();
    if (bytes > kMostFoldedBytes) refuse("the constant {} is too large to fold", to_string(info.type));
    const graph::Node& node = graph_.nodes()[producer_.at(next)];
    open.insert(open.end(), node.inputs.begin(), node.inputs.end());
  }
  return {nodes.begin(), nodes.end()};
}

std::shared_ptr<const memory::HostTensor> Folder::value_of(graph::Tensor tensor) {
  std::shared_ptr<const memory::HostTensor>& value = tensor.info().value;
  if (value) return value;
  if (tensor.shape().product() == 0)
    return value = std::make_shared<memory::HostTensor>(
               memory::HostTensor::zeros(tensor.dtype(), tensor.shape()));

  compiler::Model model;
  std::map<graph::TensorId, graph::Tensor> copies;
  for (const int position : nodes_behind(tensor.id)) {
    const graph::Node& node = graph_.nodes()[position];
    graph::Tensors inputs;
    for (const graph::TensorId input : node.inputs) {
      if (!copies.contains(input)) copies[input] = model.graph.constant(*graph_.info(input).value);
      inputs.push_back(copies[input]);
    }
    const graph::Tensors outputs = model.graph.add(node.op, inputs);
    for (std::size_t output = 0; output < outputs.size(); ++output)
      copies[node.outputs[output]] = outputs[output];
  }
  return value = std::make_shared<memory::HostTensor>(evaluate_(std::move(model), copies.at(tensor.id).id));
}

}  // namespace tilesim::frontends
