#include "sim/runtime/host_data.hpp"

#include <cmath>

#include "base/suggest.hpp"
#include "sim/runtime/initial_values.hpp"
#include "sim/runtime/rows.hpp"

namespace tilesim::sim {
namespace {

using kernels::Role;

void check_ids(const kernels::Graph& graph, const kernels::TensorInfo& input,
               const memory::HostTensor& feed) {
  if (input.type.dtype != memory::DType::Int32) return;
  const std::vector<double> ids = feed.doubles();
  for (std::size_t at = 0; at < ids.size(); ++at) {
    if (ids[at] != std::floor(ids[at]))
      refuse("element {} is {}, and the tensor holds integers", at, ids[at]);
    if (input.index_limit == 0 || (ids[at] >= 0 && ids[at] < static_cast<double>(input.index_limit)))
      continue;
    const auto reads_input = [&](const kernels::Node& node) {
      return node.origin.layer >= 0 &&
             std::ranges::any_of(node.inputs, [&](auto id) { return &graph.info(id) == &input; });
    };
    const auto reader = std::ranges::find_if(graph.nodes(), reads_input);
    refuse("element {} is {}, and {} takes ids from 0 to {}", at, ids[at],
           reader == graph.nodes().end() ? "the model" : graph.place_of(reader->origin.layer),
           input.index_limit - 1);
  }
}

Index micro_batch_of(const tiles::RunPosition& position) {
  return position.counters.empty() ? 0 : position.counters.front();
}

}  // namespace

kernels::TensorId HostData::find_feedable(const std::string& name) const {
  const kernels::Graph& graph = executable_.model.graph;
  const auto feedable = [&](kernels::TensorId id) {
    return graph.info(id).role != Role::Result && graph.info(id).role != Role::Constant;
  };
  const auto found = graph.names().find(name);
  if (found != graph.names().end() && feedable(found->second)) return found->second;
  std::vector<std::string> choices;
  for (const auto& [known, id] : graph.names()) {
    if (feedable(id)) choices.push_back(known);
  }
  refuse("cannot feed '{}', which is no input or weight; {}", name, suggest(name, choices));
}

std::map<kernels::TensorId, memory::HostTensor> HostData::accept(const NamedTensors& feeds) {
  const kernels::Graph& graph = executable_.model.graph;
  std::map<kernels::TensorId, memory::HostTensor> weights;
  inputs_.clear();
  for (const auto& named : feeds) {
    const kernels::TensorId id = find_feedable(named.first);
    const kernels::TensorInfo& tensor = graph.info(id);
    const memory::HostTensor& feed = named.second;
    at_place(fmt::format("the feed for '{}'", named.first), [&] {
      const Index turns = tensor.role == Role::Input ? executable_.model.plan.micro_batches : 1;
      const Dims shape = shape_of_micro_batches(tensor.type.shape, turns);
      if (feed.shape != shape) {
        refuse("its shape is {}, and the model needs {}{}", to_string(feed.shape), to_string(shape),
               turns > 1 ? fmt::format(" for {} micro-batches", turns) : "");
      }
      check_ids(graph, tensor, feed);
      (tensor.role == Role::Input ? inputs_ : weights)[id] = feed.as(tensor.type.dtype);
    });
  }
  return weights;
}

memory::HostTensor HostData::provide(int stream, const tiles::RunPosition& position) {
  const kernels::TensorInfo& input = executable_.model.graph.info(stream);
  const Index turn = micro_batch_of(position);
  const Index rows = input.type.shape.empty() ? 0 : input.type.shape[0];
  if (const auto fed = inputs_.find(stream); fed != inputs_.end())
    return take_rows(fed->second, turn * rows, rows);
  if (!input.value) drawn_.insert(input.name);
  return drawn_input(input, seed_ + position.step * executable_.model.plan.micro_batches + turn);
}

void HostData::receive(int stream, const tiles::RunPosition& position, memory::HostTensor tensor) {
  const SentTensor& sent = executable_.sent[stream];
  if (sent.kind == SentTensor::Kind::Output) return;
  NamedTensors& results = sent.kind == SentTensor::Kind::Value ? result_.values : result_.gradients;
  add_micro_batch(results[sent.name], tensor, micro_batch_of(position));
}

}  // namespace tilesim::sim
