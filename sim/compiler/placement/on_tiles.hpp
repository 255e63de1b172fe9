#pragma once

#include "sim/compiler/placement/schedule.hpp"

namespace tilesim::sim {

/// Keeps every tensor on the tiles. Each op gets its fastest variant, and smaller ones where a tile
/// overflows.
Stage place_on_tiles(const Problem& problem, const std::vector<int>& forms);

}  // namespace tilesim::sim
