#pragma once

#include "tiles/program.hpp"
#include "tiles/target.hpp"

namespace tilesim::tiles {

/// Starts each of the link engine's collectives as early as its input allows, and waits for it as late as its
/// result does, within its loop. Only those move that lie in main memory, so the TCM's use does not change.
void overlap_collectives(Program& program, const Target& target);

}  // namespace tilesim::tiles
