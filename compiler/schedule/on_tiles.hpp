#pragma once

#include "compiler/schedule/schedule.hpp"

namespace tilesim::compiler {

/// Keeps every tensor on the tiles. Each op gets its fastest variant, and smaller ones where a tile
/// overflows.
Stage place_on_tiles(const Problem& problem, const std::vector<int>& forms);

}  // namespace tilesim::compiler
