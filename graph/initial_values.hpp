#pragma once

#include <cstdint>

#include "graph/graph.hpp"

namespace tilesim::graph {

/// A weight's stored value, or one drawn from its initialiser. Draws depend on the seed and the name alone.
memory::HostTensor initial_value(const TensorInfo& weight, std::uint64_t seed);

/// Stands in for an input that is not fed: floats from a unit normal, ids within their consumers' range.
memory::HostTensor drawn_input(const TensorInfo& input, std::uint64_t seed);

}  // namespace tilesim::graph
