#pragma once

#include <functional>
#include <map>
#include <vector>

#include "graph/graph.hpp"
#include "traces/decisions.hpp"

namespace tilesim::graph {

struct Rule;

/// Nodes that were taken out of the step, because they read only tensors that it never changes.
struct Precomputed {
  std::vector<Node> nodes;               ///< Each after those that it reads.
  std::map<TensorId, TensorId> weights;  ///< The weight that the step reads, and the result that it holds.
};

/// What rules have done to a graph.
struct RewriteLog {
  std::vector<traces::Rewrite> rewrites;
  Precomputed precomputed;
};

struct RewriteJob {
  Graph& graph;
  std::vector<TensorId> kept;                    ///< Read from outside the graph.
  std::function<bool(int layer)> is_left_alone;  ///< No rule matches a node of such a layer.
  RewriteLog& log;
  PlanOptions plan;
  bool trains = false;  ///< Whether a backward pass is still to be added.
};

/// Applies the rules by priority, and drops the nodes that they leave unread. Refuses rules that never stop.
void apply_rules(const RewriteJob& job, std::vector<const Rule*> rules);

}  // namespace tilesim::graph
