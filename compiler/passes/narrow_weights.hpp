#pragma once

#include "graph/graph.hpp"

namespace tilesim::compiler {

/// Applies plan.weight_dtype to each weight that ops only multiply by, through whatever views. `kept` are
/// read by the host.
void narrow_weights(Graph& graph, DType dtype, const std::vector<TensorId>& kept);

}  // namespace tilesim::compiler
