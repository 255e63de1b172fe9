#pragma once

#include "graph/graph.hpp"

namespace tilesim::compiler {

/// For each tensor, whether a node of the step may overwrite what it shows. With `before_update`, the nodes
/// of the update phase do not count.
std::vector<bool> find_overwritten(const Graph& graph, bool before_update);

}  // namespace tilesim::compiler
