#include "compiler/passes/fusion/fusion.hpp"
#include "compiler/passes/fusion/overwritten.hpp"
#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::compiler {
namespace {

/// A look-up or a product is folded even if it gives this many times the bytes that it reads, as a table of
/// position biases does. Element-wise work is cheaper than any further bytes, so narrow weights stay narrow.
constexpr Bytes kMostFoldedGrowth = 16;

constexpr Bytes kUnsteady = -1;

/// What the host reads, and the tensors behind it, stay results of the step.
std::vector<bool> find_sent(const RewriteJob& job) {
  std::vector<bool> sent(job.graph.tensor_count());
  for (const TensorId id : job.kept) sent[job.graph.current(id)] = true;
  for (auto node = job.graph.nodes().rbegin(); node != job.graph.nodes().rend(); ++node) {
    if (!node->op->is_view() || std::ranges::none_of(node->outputs, [&](TensorId id) { return sent[id]; }))
      continue;
    for (const TensorId input : node->inputs) sent[input] = true;
  }
  return sent;
}

/// For each tensor, the bytes that the step would read for it, or kUnsteady.
std::vector<Bytes> steady_sources(const Graph& graph) {
  const std::vector<bool> overwritten = find_overwritten(graph, false);
  std::vector<Bytes> stored(graph.tensor_count(), kUnsteady);
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const TensorInfo& info = graph.info(id);
    if (info.role == Role::Weight && !overwritten[id]) stored[id] = info.type.bytes();
    // One number lives in the code that uses it.
    if (info.role == Role::Constant) stored[id] = info.type.shape.product() == 1 ? 0 : info.type.bytes();
  }
  return stored;
}

/// For each tensor, whether a weight should hold it.
std::vector<bool> find_foldable(const RewriteJob& job) {
  const Graph& graph = job.graph;
  const std::vector<bool> sent = find_sent(job);
  std::vector<Bytes> stored = steady_sources(graph);
  std::vector<bool> foldable(graph.tensor_count());
  for (const Node& node : graph.nodes()) {
    const bool is_steady =
        std::ranges::none_of(node.inputs, [&](TensorId id) { return stored[id] == kUnsteady; });
    if (!is_steady || node.op->varies() || node.op->has_side_effects() ||
        job.is_left_alone(node.origin.layer))
      continue;
    Bytes read = 0;
    Bytes written = 0;
    for (const TensorId id : node.inputs) read = std::min(kMostElements, read + stored[id]);
    for (const TensorId id : node.outputs) written += graph.info(id).type.bytes();
    const bool folds = !node.op->is_view() && written > 0 &&
                       written <= read * (map_results(*node.op) != nullptr ? 1 : kMostFoldedGrowth);
    for (const TensorId id : node.outputs) {
      const Bytes own = graph.info(id).type.bytes();
      stored[id] = folds ? own : std::min(own, read);
      foldable[id] = folds && !sent[id];
    }
  }
  return foldable;
}

/// The nodes that compute the folded weights, in their order.
std::vector<Node> nodes_behind(const Graph& graph, std::vector<bool> needed) {
  std::vector<Node> nodes;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](TensorId id) { return needed[id]; })) continue;
    for (const TensorId input : node->inputs) needed[input] = true;
    nodes.push_back(*node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

/// Those of the foldable tensors that the rest of the step reads.
std::vector<bool> find_frontier(const RewriteJob& job, const std::vector<bool>& foldable) {
  std::vector<bool> read(foldable.size());
  for (const TensorId id : job.kept) read[job.graph.current(id)] = true;
  for (auto node = job.graph.nodes().rbegin(); node != job.graph.nodes().rend(); ++node) {
    const bool runs = node->op->has_side_effects() || std::ranges::any_of(node->outputs, [&](TensorId id) {
                        return read[id] && !foldable[id];
                      });
    if (!runs) continue;
    for (const TensorId input : node->inputs) read[input] = true;
  }
  for (std::size_t id = 0; id < read.size(); ++id) read[id] = read[id] && foldable[id];
  return read;
}

}  // namespace

void fold_weights(const RewriteJob& job) { hold_in_weights(job, find_frontier(job, find_foldable(job))); }

void hold_in_weights(const RewriteJob& job, const std::vector<bool>& results) {
  Graph& graph = job.graph;
  Precomputed& precomputed = job.log.precomputed;
  std::map<TensorId, TensorId> holders;
  for (const Node& node : graph.nodes()) {
    const int layer = node.origin.layer;
    const std::size_t before = holders.size();
    for (const TensorId result : node.outputs) {
      if (!results[result]) continue;
      const Tensor weight = graph.weight("", graph.info(result).type, {}, false);
      weight.info().layer = layer;
      // The name is only for reports: the weight cannot be fed or saved.
      weight.info().name = (layer < 0 ? "" : graph.layers()[layer].name + "/") + "folded " + node.op->name();
      if (is_narrow(weight.dtype()) && !graph.info(result).name.empty())
        weight.info().name = graph.info(result).name;
      precomputed.weights[weight.id] = result;
      holders[result] = weight.id;
    }
    if (holders.size() > before) job.log.rewrites.push_back({"fold_weights", "built-in", layer});
  }
  if (holders.empty()) return;
  for (Node& node : nodes_behind(graph, results)) {
    // It may read what an earlier pass has folded.
    for (TensorId& input : node.inputs) {
      if (precomputed.weights.contains(input)) input = precomputed.weights.at(input);
    }
    precomputed.nodes.push_back(std::move(node));
  }
  for (Node& node : graph.nodes()) {
    for (TensorId& input : node.inputs) {
      if (results[input]) input = holders.at(input);
    }
  }
  graph.prune(job.kept);
}

}  // namespace tilesim::compiler
