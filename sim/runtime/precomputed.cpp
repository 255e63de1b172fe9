#include "sim/runtime/precomputed.hpp"

#include "graph/initial_values.hpp"
#include "sim/runtime/evaluate.hpp"
#include "sim/runtime/session.hpp"

namespace tilesim::sim {
namespace {

TensorValues evaluate_precomputed(const graph::Precomputed& precomputed, const TensorValues& sources) {
  compiler::Model model;
  NamedTensors feeds;
  std::map<graph::TensorId, graph::Tensor> copies;
  for (const auto& [id, value] : sources) {
    copies[id] = model.graph.input(std::to_string(id), value.type());
    feeds[std::to_string(id)] = value;
  }
  for (const graph::Node& node : precomputed.nodes) {
    graph::Tensors inputs;
    for (const graph::TensorId id : node.inputs) inputs.push_back(copies.at(id));
    const graph::Tensors outputs = model.graph.add(node.op, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) copies[node.outputs[i]] = outputs[i];
  }
  compiler::Request request;
  for (const auto& [weight, result] : precomputed.weights) {
    request.fetches.push_back(std::to_string(weight));
    model.graph.name(copies.at(result), request.fetches.back());
  }
  const tiles::Target target = scratch_machine(model.graph);
  NamedTensors results = Session(std::move(model), target, request, {.values = true}).step(feeds).values;
  TensorValues weights;
  for (const auto& entry : precomputed.weights)
    weights[entry.first] = results.at(std::to_string(entry.first));
  return weights;
}

}  // namespace

PrecomputedWeights::PrecomputedWeights(const compiler::Executable& executable, std::uint64_t seed)
    : executable_(executable), seed_(seed) {}

void PrecomputedWeights::add_to(TensorValues& written) {
  const graph::Precomputed& precomputed = executable_.rewritten.precomputed;
  for (const graph::Node& node : precomputed.nodes) {
    for (const graph::TensorId id : node.inputs) {
      const graph::TensorInfo& source = executable_.model.graph.info(id);
      if (written.contains(id)) {
        sources_[id] = written.at(id);
        is_current_ = false;
      } else if (source.role != graph::Role::Result && !sources_.contains(id)) {
        sources_[id] = graph::initial_value(source, seed_);
      }
    }
  }
  if (precomputed.nodes.empty() || is_current_) return;
  written.merge(evaluate_precomputed(precomputed, sources_));
  is_current_ = true;
}

}  // namespace tilesim::sim
