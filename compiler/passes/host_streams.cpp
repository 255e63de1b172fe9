#include "compiler/passes/host_streams.hpp"

#include <set>

#include "compiler/passes/training/training.hpp"
#include "kernels/host/host_ops.hpp"

namespace tilesim::compiler {

std::vector<SentTensor> find_results(Model& model, const Request& request) {
  const bool fetching = !request.fetches.empty();
  std::vector<SentTensor> sent;
  for (const std::string& name : fetching ? request.fetches : model.outputs) {
    sent.push_back(
        {fetching ? SentTensor::Kind::Value : SentTensor::Kind::Output, name, model.graph.get(name).id});
  }
  const std::string loss = loss_of(model, request);
  if (!loss.empty() && std::ranges::count(sent, loss, &SentTensor::name) == 0) {
    sent.push_back(
        {SentTensor::Kind::Output, loss, at_place("the loss", [&] { return model.graph.get(loss); }).id});
  }
  return sent;
}

std::vector<TensorId> tensors_of(const std::vector<SentTensor>& sent) {
  std::vector<TensorId> ids;
  for (const SentTensor& tensor : sent) ids.push_back(tensor.tensor);
  return ids;
}

void attach_host(Graph& graph, const std::vector<SentTensor>& sent) {
  graph.origin = {-1, graph.nodes().empty() ? traces::Phase::Forward : graph.nodes().back().origin.phase};
  for (int stream = 0; stream < std::ssize(sent); ++stream) {
    graph.add(std::make_shared<kernels::ToHost>(stream), {graph.tensor(sent[stream].tensor)});
  }
  std::set<TensorId> inputs;
  for (const Node& node : graph.nodes()) {
    for (const TensorId id : node.inputs) {
      if (graph.info(id).role == Role::Input) inputs.insert(id);
    }
  }
  std::vector<Node> writes;
  for (const TensorId id : inputs) writes.push_back({std::make_shared<kernels::FromHost>(id), {id}, {}, {}});
  graph.nodes().insert(graph.nodes().begin(), writes.begin(), writes.end());
}

}  // namespace tilesim::compiler
