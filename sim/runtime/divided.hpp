#pragma once

#include "graph/graph.hpp"

// Between the host's whole tensors and the parts that chips hold.
namespace tilesim::sim {

/// What that copy of a program holds, in the given shape.
memory::HostTensor part_for(const memory::HostTensor& whole, const graph::Divided& divided, const Dims& shape,
                            int copy);

/// Joins what `parts.size()` copies hold, from copy `first`. Of those with the same part, the first counts.
memory::HostTensor join_parts(std::span<const memory::HostTensor> parts, const graph::Divided& divided,
                              int first);

}  // namespace tilesim::sim
