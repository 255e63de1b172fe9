#include "sim/runtime/host_data.hpp"

#include <cmath>

#include "base/suggest.hpp"
#include "graph/initial_values.hpp"
#include "kernels/collectives/unshared.hpp"
#include "sim/runtime/divided.hpp"
#include "sim/runtime/replica_axis.hpp"
#include "sim/runtime/rows.hpp"

namespace tilesim::sim {
namespace {

using graph::Role;

void check_ids(const graph::Graph& graph, const graph::TensorInfo& input, const memory::HostTensor& feed) {
  if (is_float(input.type.dtype) || input.type.dtype == memory::DType::Bool) return;
  const auto [lowest, highest] = range_of(input.type.dtype);
  const std::vector<double> ids = feed.doubles();
  for (std::size_t at = 0; at < ids.size(); ++at) {
    if (ids[at] != std::floor(ids[at]))
      refuse("element {} is {}, and the tensor holds integers", at, ids[at]);
    if (input.ignored_index && ids[at] == static_cast<double>(*input.ignored_index)) continue;
    if (is_narrow(input.type.dtype) && (ids[at] < lowest || ids[at] > highest))
      refuse("element {} is {}, and {} holds {} to {}", at, ids[at], name_of(input.type.dtype), lowest,
             highest);
    if (input.index_limit == 0 || (ids[at] >= 0 && ids[at] < static_cast<double>(input.index_limit)))
      continue;
    const auto reads_input = [&](const graph::Node& node) {
      return node.origin.layer >= 0 &&
             std::ranges::any_of(node.inputs, [&](auto id) { return &graph.info(id) == &input; });
    };
    const auto reader = std::ranges::find_if(graph.nodes(), reads_input);
    refuse("element {} is {}, and {} takes ids from 0 to {}", at, ids[at],
           reader == graph.nodes().end() ? "the model" : graph.place_of(reader->origin.layer),
           input.index_limit - 1);
  }
}

void check_range(memory::DType dtype, const memory::HostTensor& feed) {
  constexpr double kFloat16Overflow = 65520;  // The least that rounds to infinity.
  if (dtype != memory::DType::Float16 || feed.dtype == dtype) return;
  const std::vector<double> values = feed.doubles();
  const auto beyond = std::ranges::find_if(
      values, [](double value) { return std::isfinite(value) && std::abs(value) >= kFloat16Overflow; });
  if (beyond != values.end())
    refuse("element {} is {}, and float16 holds at most 65504", beyond - values.begin(), *beyond);
}

Index micro_batch_of(const tiles::RunPosition& position) {
  return position.counters.empty() ? 0 : position.counters.front();
}

}  // namespace

HostData::HostData(const compiler::Executable& executable, std::uint64_t seed)
    : executable_(executable),
      seed_(seed),
      unshared_weights_(kernels::unshared_weights(executable.model.graph)) {}

bool HostData::is_per_replica(graph::TensorId id) const {
  const Role role = executable_.model.graph.info(id).role;
  return executable_.model.plan.replicas > 1 &&
         (role == Role::Input || role == Role::Result || unshared_weights_.contains(id));
}

graph::TensorId HostData::find_feedable(const std::string& name) const {
  const graph::Graph& graph = executable_.model.graph;
  const auto feedable = [&](graph::TensorId id) {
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

std::map<graph::TensorId, memory::HostTensor> HostData::accept(const NamedTensors& feeds) {
  const graph::Graph& graph = executable_.model.graph;
  std::map<graph::TensorId, memory::HostTensor> weights;
  inputs_.clear();
  for (const auto& named : feeds) {
    const graph::TensorId id = find_feedable(named.first);
    const graph::TensorInfo& tensor = graph.info(id);
    const memory::HostTensor& feed = named.second;
    at_place(fmt::format("the feed for '{}'", named.first), [&] {
      const Index turns = tensor.role == Role::Input ? executable_.model.plan.micro_batches : tensor.sets;
      const int replicas = executable_.model.plan.replicas;
      Dims shape = shape_of_micro_batches(tensor.whole_shape(), turns);
      if (is_per_replica(id)) shape = shape.inserted(0, replicas);
      if (feed.shape != shape) {
        refuse("its shape is {}, and the model needs {}{}{}", to_string(feed.shape), to_string(shape),
               turns > 1 ? fmt::format(" for {} micro-batches", turns) : "",
               is_per_replica(id) ? fmt::format(" on {} replicas", replicas) : "");
      }
      check_ids(graph, tensor, feed);
      check_range(tensor.type.dtype, feed);
      (tensor.role == Role::Input ? inputs_ : weights)[id] = feed.as(tensor.type.dtype);
    });
  }
  return weights;
}

memory::HostTensor HostData::whole_input(graph::TensorId id, const tiles::RunPosition& position) {
  const graph::TensorInfo& input = executable_.model.graph.info(id);
  const Index turn = micro_batch_of(position);
  const Index rows = input.whole_shape().empty() ? 0 : input.whole_shape()[0];
  const int replica = position.replica / position.shards;
  if (const auto fed = inputs_.find(id); fed != inputs_.end())
    return take_rows(is_per_replica(id) ? take_replica(fed->second, replica) : fed->second, turn * rows,
                     rows);
  if (!input.value) drawn_.insert(input.name);
  return graph::drawn_input(
      input, seed_of_replica(seed_, replica) + position.step * executable_.model.plan.micro_batches + turn);
}

memory::HostTensor HostData::provide(int stream, const tiles::RunPosition& position) {
  const graph::TensorInfo& input = executable_.model.graph.info(stream);
  return part_for(whole_input(stream, position), input.divided, input.type.shape, position.replica);
}

void HostData::receive(int stream, const tiles::RunPosition& position, memory::HostTensor tensor) {
  if (executable_.sent[stream].kind == compiler::SentTensor::Kind::Output) return;
  std::vector<memory::HostTensor>& parts = received_[stream][micro_batch_of(position)];
  parts.resize(executable_.model.plan.copies());
  parts[position.replica] = std::move(tensor);
}

std::vector<memory::HostTensor> HostData::join(graph::TensorId id, const graph::Divided& divided,
                                               std::span<const memory::HostTensor> parts) const {
  if (!is_per_replica(id)) return {join_parts(parts, divided, 0)};
  const int shards = executable_.model.plan.shards();
  std::vector<memory::HostTensor> replicas;
  for (int first = 0; first < std::ssize(parts); first += shards)
    replicas.push_back(join_parts(parts.subspan(first, shards), divided, first));
  return replicas;
}

StepResult HostData::take_result() {
  const graph::Graph& graph = executable_.model.graph;
  StepResult result;
  for (const auto& [stream, turns] : std::exchange(received_, {})) {
    const compiler::SentTensor& sent = executable_.sent[stream];
    std::vector<memory::HostTensor> replicas;
    for (const auto& [turn, parts] : turns) {
      const auto next = join(graph.current(graph.names().at(sent.name)), sent.divided, parts);
      replicas.resize(next.size());
      for (std::size_t replica = 0; replica < next.size(); ++replica)
        add_micro_batch(replicas[replica], next[replica], turn);
    }
    (sent.kind == compiler::SentTensor::Kind::Value ? result.values : result.gradients)[sent.name] =
        stack_replicas(std::move(replicas));
  }
  return result;
}

}  // namespace tilesim::sim
