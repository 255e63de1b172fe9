#pragma once

#include <cstdint>

#include "kernels/core/graph.hpp"

namespace tilesim::sim {

/// A weight's stored value, or one drawn from its initialiser. Draws depend on the seed and the name alone.
memory::HostTensor initial_value(const kernels::TensorInfo& weight, std::uint64_t seed);

/// Stands in for an input that is not fed: floats from a unit normal, ids within their consumers' range.
memory::HostTensor drawn_input(const kernels::TensorInfo& input, std::uint64_t seed);

}  // namespace tilesim::sim
