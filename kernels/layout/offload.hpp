#pragma once

#include "graph/graph.hpp"

// State that lies in main memory while all else stays on the tiles.
namespace tilesim::kernels {

/// A copy of the state on the tiles, beside a tensor of its shape. It is made once that tensor is there.
Tensor load_offloaded(Tensor state, Tensor beside);
/// Overwrites the state.
void store_offloaded(Tensor state, Tensor value);

}  // namespace tilesim::kernels
