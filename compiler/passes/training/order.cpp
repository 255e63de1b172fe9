#include <set>

#include "compiler/passes/training/training.hpp"
#include "kernels/collectives/collectives.hpp"
#include "kernels/host/loop_ops.hpp"

namespace tilesim::compiler {
namespace {

using Nodes = std::vector<Node>;

bool works_in_place(const Node& node) {
  for (int output = 0; output < std::ssize(node.outputs); ++output) {
    if (node.op->overwrites(output)) return true;
  }
  return false;
}

std::vector<bool> find_early(const Model& model, const tiles::Target& target, const Nodes& nodes) {
  std::vector<bool> on_its_way(model.graph.tensor_count());
  std::vector<bool> early;
  for (const Node& node : nodes) {
    const bool waits = std::ranges::any_of(node.inputs, [&](TensorId id) { return on_its_way[id]; });
    const bool updates = node.origin.phase == traces::Phase::Update && !node.outputs.empty();
    early.push_back(!waits && (works_in_place(node) || updates));
    for (const TensorId output : node.outputs)
      on_its_way[output] = node.op->is_view() ? waits : runs_in_background(*node.op, target, model.plan);
  }
  return early;
}

/// For each node, the earlier ones that it must follow: those that compute or overwrite its inputs, and those
/// that read what it overwrites. A view is lazy, so whoever reads it reads the tensor behind it.
std::vector<std::set<int>> find_predecessors(const Graph& graph, const Nodes& nodes) {
  std::vector<std::set<TensorId>> shown(graph.tensor_count());  // The weights and state behind each tensor.
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const Role role = graph.info(id).role;
    if (role == Role::Weight || role == Role::State) shown[id] = {id};
  }
  std::map<TensorId, int> writers;
  std::map<TensorId, std::vector<int>> readers;
  std::vector<std::set<int>> predecessors(nodes.size());
  for (int at = 0; at < std::ssize(nodes); ++at) {
    const Node& node = nodes[at];
    std::set<TensorId> behind;
    for (const TensorId input : node.inputs) behind.insert(shown[input].begin(), shown[input].end());
    std::set<TensorId> read = behind;
    read.insert(node.inputs.begin(), node.inputs.end());
    for (const TensorId id : read) {
      if (writers.contains(id)) predecessors[at].insert(writers[id]);
      readers[id].push_back(at);
    }
    for (int output = 0; output < std::ssize(node.outputs); ++output) {
      const TensorId result = node.outputs[output];
      writers[result] = at;
      if (node.op->is_view()) shown[result] = behind;
      const std::optional<int> overwritten = node.op->overwrites(output);
      if (!overwritten) continue;
      shown[node.inputs[*overwritten]].insert(node.inputs[*overwritten]);
      shown[result] = shown[node.inputs[*overwritten]];
      for (const TensorId id : shown[result]) {
        predecessors[at].insert(readers[id].begin(), readers[id].end());
        writers[id] = at;
      }
    }
    predecessors[at].erase(at);
  }
  return predecessors;
}

/// Keeps the order of the other nodes, and puts each early one right after the last that it must follow.
void append_eagerly(Model& model, const tiles::Target& target, const Nodes& nodes) {
  const std::vector<std::set<int>> predecessors = find_predecessors(model.graph, nodes);
  const std::vector<bool> early = find_early(model, target, nodes);
  std::vector<std::vector<int>> followers(nodes.size());
  std::vector<std::size_t> waiting(nodes.size());
  for (int at = static_cast<int>(nodes.size()) - 1; at >= 0; --at) {
    if (!early[at]) continue;
    waiting[at] = predecessors[at].size();
    for (const int earlier : predecessors[at]) followers[earlier].push_back(at);
  }
  for (int at = 0; at < std::ssize(nodes); ++at) {
    if (early[at] && !predecessors[at].empty()) continue;
    for (std::vector<int> ready{at}; !ready.empty();) {
      const int next = ready.back();
      ready.pop_back();
      model.graph.nodes().push_back(nodes[next]);
      for (const int follower : followers[next]) {
        if (--waiting[follower] == 0) ready.push_back(follower);
      }
    }
  }
}

/// What needs nothing from the step, such as Adam's count of steps, must not hold up the updates that read
/// it.
Nodes with_sources_first(const Graph& graph, Nodes nodes) {
  const auto is_source = [&](const Node& node) {
    return node.origin.phase == traces::Phase::Update && !node.outputs.empty() &&
           std::ranges::all_of(node.inputs, [&](TensorId id) { return graph.info(id).role == Role::State; });
  };
  const auto backward = std::ranges::find_if(
      nodes, [](const Node& node) { return node.origin.phase != traces::Phase::Forward; });
  std::stable_partition(backward, nodes.end(), is_source);
  return nodes;
}

bool is_host_transfer(const Node& node) { return node.outputs.empty() && node.inputs.size() == 1; }

/// The loss would otherwise lie on top of all kept activations until the step ends, and leave their bytes as
/// a gap.
Nodes with_forward_results_sent_first(const Graph& graph, Nodes nodes) {
  std::vector<bool> is_forward(graph.tensor_count());
  auto rest = nodes.begin();
  for (; rest != nodes.end() && rest->origin.phase == traces::Phase::Forward; ++rest) {
    for (const TensorId output : rest->outputs) is_forward[output] = true;
  }
  const auto others = std::stable_partition(rest, nodes.end(), [&](const Node& node) {
    return is_host_transfer(node) && is_forward[node.inputs[0]];
  });
  for (; rest != others; ++rest) rest->origin.phase = traces::Phase::Forward;
  return nodes;
}

}  // namespace

void order_step(Model& model, const tiles::Target& target) {
  Graph& graph = model.graph;
  const Index micro_batches = model.plan.micro_batches;
  const Nodes nodes = with_forward_results_sent_first(graph, std::exchange(graph.nodes(), {}));
  if (micro_batches == 1) return append_eagerly(model, target, with_sources_first(graph, nodes));

  // The host reads weights and their gradients once, and other tensors at every turn.
  std::vector<bool> once(graph.tensor_count());
  for (TensorId id = 0; id < graph.tensor_count(); ++id) once[id] = graph.info(id).role == Role::Weight;
  Nodes body;
  Nodes after;
  for (const Node& node : nodes) {
    const bool is_after =
        is_host_transfer(node) ? once[node.inputs[0]] : node.origin.phase == traces::Phase::Update;
    for (const TensorId output : node.outputs) once[output] = is_after;
    (is_after ? after : body).push_back(node);
  }
  graph.nodes().push_back({std::make_shared<kernels::BeginLoop>(micro_batches)});
  append_eagerly(model, target, body);
  graph.nodes().push_back(
      {std::make_shared<kernels::EndLoop>(), {}, {}, {-1, graph.nodes().back().origin.phase}});
  append_eagerly(model, target, with_sources_first(graph, after));
}

}  // namespace tilesim::compiler
