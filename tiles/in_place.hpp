#pragma once

#include "tiles/program.hpp"

namespace tilesim::tiles {

/// Lets each codelet that works_in_place() store its results over inputs that no later step reads.
void reuse_dying_inputs(Program& program);

}  // namespace tilesim::tiles
