#pragma once

#include <vector>

#include "kernels/core/graph.hpp"

namespace tilesim::sim {

struct LayerTotals {
  Index parameters = 0;
  Index flops = 0;
};

/// The size of a graph as the user wrote it, before any rewriting.
struct GraphSummary {
  LayerTotals total;
  std::vector<LayerTotals> layers;  ///< As Graph::layers.
};

GraphSummary summarize(const kernels::Graph& graph, Index micro_batches = 1);

}  // namespace tilesim::sim
