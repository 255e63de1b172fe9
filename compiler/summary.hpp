#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace tilesim::compiler {

struct LayerTotals {
  Index parameters = 0;
  Index flops = 0;
};

/// The size of a graph as the user wrote it, before any rewriting.
struct GraphSummary {
  LayerTotals total;
  std::vector<LayerTotals> layers;  ///< As Graph::layers.
};

GraphSummary summarize(const Graph& graph);

/// The weights alone.
GraphSummary count_parameters(const Graph& graph);
/// Adds `runs` times the work of the nodes whose results are numbered from `first`.
void count_flops(const Graph& graph, TensorId first, const std::function<Index(const Node&)>& runs,
                 GraphSummary& summary);

}  // namespace tilesim::compiler
