#include "sim/frontends/import/fold.hpp"

#include <set>

#include "sim/config/architecture.hpp"
#include "sim/runtime/session.hpp"

namespace tilesim::sim {
namespace {

constexpr Bytes kMostFoldedBytes = 512 * kMiB;

/// With ample room for the graph, but not more: the host's address space may be capped.
tiles::Target one_tile_for(const kernels::Graph& graph) {
  constexpr Bytes kRoomPerByte = 64;
  static const tiles::Target kOneTile = load_target(kDefaultPreset, {{"arch.tiles.count", "1"}});
  Bytes bytes = kMiB;
  for (kernels::TensorId id = 0; id < graph.tensor_count(); ++id) bytes += graph.info(id).type.bytes();
  tiles::Target target = kOneTile;
  target.tcm.size = std::min(kRoomPerByte * bytes, 4 * kMostFoldedBytes);
  return target;
}

memory::HostTensor run_alone(Model model, kernels::TensorId result) {
  const std::string name = "folded";
  model.graph.name(model.graph.tensor(result), name);
  const tiles::Target target = one_tile_for(model.graph);
  StepResult step = Session(std::move(model), target, {.fetches = {name}}, {.values = true}).step();
  if (step.values.empty()) refuse("a constant is too large to fold");
  return std::move(step.values.at(name));
}

}  // namespace

std::vector<int> Folder::nodes_behind(kernels::TensorId id) {
  for (; indexed_nodes_ < std::ssize(graph_.nodes()); ++indexed_nodes_) {
    for (const kernels::TensorId output : graph_.nodes()[indexed_nodes_].outputs)
      producer_[output] = indexed_nodes_;
  }
  std::set<int> nodes;
  Bytes bytes = 0;
  for (std::vector<kernels::TensorId> open{id}; !open.empty();) {
    const kernels::TensorId next = open.back();
    open.pop_back();
    const kernels::TensorInfo& info = graph_.info(next);
    if (info.value) continue;
    if (info.role != kernels::Role::Result)
      refuse("it needs the value of '{}', which was not read", info.name);
    if (!nodes.insert(producer_.at(next)).second) continue;
    bytes += info.type.bytes();
    if (bytes > kMostFoldedBytes) refuse("the constant {} is too large to fold", to_string(info.type));
    const kernels::Node& node = graph_.nodes()[producer_.at(next)];
    open.insert(open.end(), node.inputs.begin(), node.inputs.end());
  }
  return {nodes.begin(), nodes.end()};
}

std::shared_ptr<const memory::HostTensor> Folder::value_of(kernels::Tensor tensor) {
  std::shared_ptr<const memory::HostTensor>& value = tensor.info().value;
  if (value) return value;
  if (tensor.shape().product() == 0)
    return value = std::make_shared<memory::HostTensor>(
               memory::HostTensor::zeros(tensor.dtype(), tensor.shape()));

  Model model;
  std::map<kernels::TensorId, kernels::Tensor> copies;
  for (const int position : nodes_behind(tensor.id)) {
    const kernels::Node& node = graph_.nodes()[position];
    kernels::Tensors inputs;
    for (const kernels::TensorId input : node.inputs) {
      if (!copies.contains(input)) copies[input] = model.graph.constant(*graph_.info(input).value);
      inputs.push_back(copies[input]);
    }
    const kernels::Tensors outputs = model.graph.add(node.op, inputs);
    for (std::size_t output = 0; output < outputs.size(); ++output)
      copies[node.outputs[output]] = outputs[output];
  }
  return value = std::make_shared<memory::HostTensor>(run_alone(std::move(model), copies.at(tensor.id).id));
}

}  // namespace tilesim::sim
