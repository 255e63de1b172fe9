#pragma once

#include "tiles/loaded_program.hpp"

namespace tilesim::compiler {

/// Starts loads earlier, and waits for stores later, as far as the TCM has addresses free for their buffers.
/// So a program that fits still does.
void overlap_transfers(tiles::LoadedProgram& loaded, const tiles::Target& target, bool keep_addresses);

}  // namespace tilesim::compiler
