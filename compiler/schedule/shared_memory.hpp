#pragma once

#include "tiles/program.hpp"
#include "tiles/target.hpp"

namespace tilesim::compiler {

/// Moves variables from main memory to the shared memory while there is room, the most often moved first.
void use_shared_memory(tiles::Program& program, const tiles::Target& target);

}  // namespace tilesim::compiler
