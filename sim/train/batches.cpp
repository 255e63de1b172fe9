#include "sim/train/batches.hpp"

#include "sim/runtime/rows.hpp"

namespace tilesim::sim {

Batches::Batches(DataFiles files, compiler::Model& model) : replicas_(model.plan.replicas) {
  ensure(!files.empty(), "batches come from data");
  const std::string first = files.begin()->second.path;
  for (auto& [name, file] : files) {
    const std::string path = file.path;
    const graph::TensorInfo& input = at_place(path, [&, &key = name] { return model.graph.get(key); }).info();
    if (input.role != graph::Role::Input) refuse("{}: '{}' is not an input", path, name);
    const Index count = (data_[name] = fit_to_input(std::move(file), input, model.notes)).shape[0];
    if (count != rows()) refuse("{} has {} rows, and {} has {}", first, rows(), path, count);
    const Index per_step = checked_mul(input.type.shape[0], model.plan.micro_batches * replicas_);
    if (rows_per_step_ != 0 && per_step != rows_per_step_)
      refuse("'{}' takes {} rows at a step, and '{}' takes {}", data_.begin()->first, rows_per_step_, name,
             per_step);
    rows_per_step_ = per_step;
  }
}

NamedTensors Batches::feeds(Index step, NamedTensors feeds) const {
  for (const auto& [name, all] : data_) {
    memory::HostTensor& feed = feeds[name] = take_rows(all, step * rows_per_step_, rows_per_step_);
    if (replicas_ > 1) feed.shape = feed.shape.with(0, rows_per_step_ / replicas_).inserted(0, replicas_);
  }
  return feeds;
}

std::vector<std::string> inputs_behind(graph::Tensor tensor) {
  const graph::Graph& graph = *tensor.graph;
  std::vector<bool> behind(graph.tensor_count());
  behind[tensor.id] = true;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](graph::TensorId id) { return behind[id]; })) continue;
    for (const graph::TensorId input : node->inputs) behind[input] = true;
  }
  std::vector<std::string> names;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) {
    const graph::TensorInfo& info = graph.info(id);
    if (behind[id] && info.role == graph::Role::Input && !info.value) names.push_back(info.name);
  }
  return names;
}

}  // namespace tilesim::sim
