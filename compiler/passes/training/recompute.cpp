#include <cmath>
#include <set>

#include "compiler/passes/training/training.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {
namespace {

constexpr int kKept = -1;

bool is_forward(const Node& node) { return node.origin.phase == traces::Phase::Forward; }

/// For a model without blocks: about the square root of the number of layers, with equal bytes of results.
std::vector<int> blocks_by_size(const Graph& graph) {
  std::vector<double> bytes(graph.layers().size());
  double total = 0;
  for (const Node& node : graph.nodes()) {
    if (!is_forward(node) || node.op->is_view() || node.origin.layer < 0) continue;
    for (const TensorId output : node.outputs) {
      bytes[node.origin.layer] += static_cast<double>(graph.info(output).type.bytes());
      total += static_cast<double>(graph.info(output).type.bytes());
    }
  }
  const double share = std::max(1.0, total / std::sqrt(static_cast<double>(bytes.size())));
  std::vector<int> blocks;
  double before = 0;
  for (const double own : bytes)
    blocks.push_back(static_cast<int>(std::exchange(before, before + own) / share));
  return blocks;
}

/// Numbers the runs of forward nodes that share a block and a stage. Other nodes get kKept.
std::vector<int> find_segments(const Graph& graph) {
  std::vector<int> blocks;
  for (const Layer& layer : graph.layers()) blocks.push_back(layer.block);
  if (std::ranges::count(blocks, -1) == std::ssize(blocks)) blocks = blocks_by_size(graph);
  std::vector<int> segments;
  int segment = 0;
  std::pair current(-1, 0);
  for (const Node& node : graph.nodes()) {
    if (is_forward(node) && node.origin.layer >= 0) {
      const std::pair own(blocks[node.origin.layer], node.origin.stage);
      if (std::exchange(current, own) != own) ++segment;
    }
    segments.push_back(is_forward(node) ? segment : kKept);
  }
  // The backward pass needs the last segment's results at once.
  std::ranges::replace(segments, segment, kKept);
  return segments;
}

/// For each node, whether it is a product with a weight, or with what is made of weights alone.
std::vector<bool> find_weight_products(const Graph& graph) {
  std::vector<bool> of_weights(graph.tensor_count());
  for (TensorId id = 0; id < graph.tensor_count(); ++id) of_weights[id] = graph.info(id).role == Role::Weight;
  const auto is_of_weights = [&](TensorId id) { return of_weights[id]; };
  std::vector<bool> products;
  for (const Node& node : graph.nodes()) {
    for (const TensorId output : node.outputs)
      of_weights[output] = !node.inputs.empty() && std::ranges::all_of(node.inputs, is_of_weights);
    products.push_back(std::ranges::any_of(node.inputs, is_of_weights) &&
                       node.op->space(graph.types(node.inputs)).value_or(IterationSpace{}).sums_plainly);
  }
  return products;
}

/// For each tensor, the node that can compute it again, or kKept for one that leaves its segment.
std::vector<int> find_recomputable(const Graph& graph, bool keep_products) {
  const std::vector<Node>& nodes = graph.nodes();
  const std::vector<int> segments = find_segments(graph);
  std::vector<int> makers(graph.tensor_count(), kKept);
  const std::vector<bool> kept =
      keep_products ? find_weight_products(graph) : std::vector<bool>(nodes.size());
  for (int at = 0; at < std::ssize(nodes); ++at) {
    if (segments[at] == kKept || kept[at] || nodes[at].op->has_side_effects()) continue;
    for (const TensorId output : nodes[at].outputs) makers[output] = at;
  }
  for (int at = static_cast<int>(nodes.size()) - 1; at >= 0; --at) {
    const Node& node = nodes[at];
    if (!is_forward(node)) continue;
    const bool shows_kept = node.op->is_view() && !node.outputs.empty() && makers[node.outputs[0]] == kKept;
    for (const TensorId input : node.inputs) {
      if (makers[input] != kKept && (shows_kept || segments[makers[input]] != segments[at]))
        makers[input] = kKept;
    }
  }
  return makers;
}

/// Adds a copy of each forward node when the backward pass first needs its result. A copy has the same op, so
/// dropout draws the same mask; nothing reads an update of moving statistics, so none is copied.
class Recomputation {
 public:
  Recomputation(Graph& graph, bool keep_products)
      : graph_(graph),
        makers_(find_recomputable(graph, keep_products)),
        nodes_(std::exchange(graph.nodes(), {})) {}

  void run() {
    for (Node node : nodes_) {
      if (!is_forward(node)) {
        for (const int missing : missing_nodes(node)) copy(nodes_[missing]);
        node.inputs = copies_of(node.inputs);
      }
      graph_.nodes().push_back(std::move(node));
    }
  }

 private:
  std::set<int> missing_nodes(const Node& reader) const {
    std::set<int> missing;
    for (std::vector<TensorId> open = reader.inputs; !open.empty();) {
      const TensorId id = open.back();
      open.pop_back();
      if (makers_[id] == kKept || copies_.contains(id) || !missing.insert(makers_[id]).second) continue;
      open.insert(open.end(), nodes_[makers_[id]].inputs.begin(), nodes_[makers_[id]].inputs.end());
    }
    return missing;
  }

  std::vector<TensorId> copies_of(std::vector<TensorId> ids) const {
    for (TensorId& id : ids) {
      if (const auto found = copies_.find(id); found != copies_.end()) id = found->second;
    }
    return ids;
  }

  void copy(const Node& node) {
    graph_.origin = {node.origin.layer, traces::Phase::Backward, node.origin.stage};
    const Tensors results = graph_.add(node.op, graph_.tensors(copies_of(node.inputs)));
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (makers_[node.outputs[i]] != kKept) copies_[node.outputs[i]] = results[i].id;
    }
  }

  Graph& graph_;
  const std::vector<int> makers_;
  const std::vector<Node> nodes_;
  std::map<TensorId, TensorId> copies_;
};

}  // namespace

void recompute_activations(Model& model) {
  if (model.plan.recompute) Recomputation(model.graph, model.plan.keep_products).run();
}

}  // namespace tilesim::compiler
