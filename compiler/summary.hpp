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

GraphSummary summarize(const Graph& graph, Index micro_batches = 1);

}  // namespace tilesim::compiler
