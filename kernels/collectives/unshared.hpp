#pragma once

#include <set>

#include "graph/graph.hpp"

namespace tilesim::kernels {

/// Shows a weight of which each replica has its own, such as an expert's. Training does not average its
/// gradient with those of other replicas, and the host's copy has a leading replica axis.
Tensor unshared(Tensor weight);

std::set<TensorId> unshared_weights(const Graph& graph);

}  // namespace tilesim::kernels
