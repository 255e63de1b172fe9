#include "compiler/passes/canonical_order.hpp"

#include <numeric>

#include "graph/op.hpp"

namespace tilesim::compiler {
namespace {

/// For each node, its place in a walk that finishes the longest way to a node first: the short ones then hold
/// their results for the least time.
std::vector<int> rank_nodes(const Graph& graph, std::vector<SentTensor> results) {
  const std::vector<Node>& nodes = graph.nodes();
  std::vector<int> producer(graph.tensor_count(), -1);
  std::vector<std::vector<int>> needs(nodes.size());
  std::vector<int> depth(nodes.size());
  std::vector<int> roots;
  for (int node = 0; node < std::ssize(nodes); ++node) {
    for (const TensorId input : nodes[node].inputs) {
      if (producer[input] >= 0) needs[node].push_back(producer[input]);
    }
    std::ranges::stable_sort(needs[node], std::greater(), [&](int other) { return depth[other]; });
    depth[node] = (needs[node].empty() ? 0 : depth[needs[node][0]]) + (nodes[node].op->is_view() ? 0 : 1);
    std::ranges::reverse(needs[node]);
    for (const TensorId output : nodes[node].outputs) producer[output] = node;
    if (nodes[node].op->has_side_effects()) roots.push_back(node);
  }
  std::ranges::stable_sort(results, {}, &SentTensor::name);
  for (const SentTensor& result : results) roots.push_back(producer[graph.current(result.tensor)]);
  for (int node = 0; node < std::ssize(nodes); ++node) roots.push_back(node);

  std::vector<int> rank(nodes.size(), -1);
  int next = 0;
  for (std::vector<int> open(roots.rbegin(), roots.rend()); !open.empty();) {
    const int node = open.back();
    if (node >= 0 && !needs[node].empty()) {
      open.push_back(needs[node].back());
      needs[node].pop_back();
      continue;
    }
    if (node >= 0 && rank[node] < 0) rank[node] = next++;
    open.pop_back();
  }
  return rank;
}

}  // namespace

void order_by_wiring(Model& model, const std::vector<SentTensor>& results) {
  Graph& graph = model.graph;
  const std::vector<int> rank = rank_nodes(graph, results);
  std::vector<Node> nodes = std::exchange(graph.nodes(), {});
  const auto part_of = [&](const Node& node) {
    const bool by_block = model.plan.recompute && node.origin.layer >= 0;
    return std::pair(node.origin.stage, by_block ? graph.layers()[node.origin.layer].block : -1);
  };
  std::vector<int> run(nodes.size());
  for (std::size_t node = 1; node < nodes.size(); ++node) {
    const bool is_edge = part_of(nodes[node]) != part_of(nodes[node - 1]) ||
                         nodes[node].op->has_side_effects() || nodes[node - 1].op->has_side_effects();
    run[node] = run[node - 1] + (is_edge ? 1 : 0);
  }
  std::vector<int> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int node) { return std::pair(run[node], rank[node]); });
  for (const int node : order) graph.nodes().push_back(std::move(nodes[node]));
}

}  // namespace tilesim::compiler
