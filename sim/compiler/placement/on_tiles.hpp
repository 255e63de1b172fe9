#pragma once

#include "sim/compiler/placement/fronts.hpp"

namespace tilesim::sim {

/// Keeps every tensor on the tiles. Each op gets its fastest variant, and smaller ones where a tile
/// overflows.
Stage place_on_tiles(const PlacementJob& job, Fronts& fronts);

}  // namespace tilesim::sim
