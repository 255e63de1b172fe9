#pragma once

#include "graph/op.hpp"

// For a block of an op whose values depend on where it lies.
namespace tilesim::kernels {

/// An op that gives `count` int32 numbers from `first`.
OpPtr counting_from(const tiles::LoopIndex& first, Index count);

/// Its steps, for as many numbers as `shape` holds.
Value lower_positions(const Lowering& lowering, const tiles::LoopIndex& first, const Dims& shape);

}  // namespace tilesim::kernels
