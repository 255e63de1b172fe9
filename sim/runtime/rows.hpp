#pragma once

#include "memory/host_tensor.hpp"

// Batches on the host: parts of a tensor along its first axis.
namespace tilesim::sim {

/// `count` rows from `first`, wrapping round.
memory::HostTensor take_rows(const memory::HostTensor& tensor, Index first, Index count);

/// The shape of a feed for all micro-batches of an input. A scalar serves them all.
Dims shape_of_micro_batches(Dims shape, Index micro_batches);

/// Adds the result of micro-batch number `turn` to those before it: rows are joined, and scalars averaged.
void add_micro_batch(memory::HostTensor& results, const memory::HostTensor& next, Index turn);

}  // namespace tilesim::sim
