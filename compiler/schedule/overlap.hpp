#pragma once

#include "tiles/loaded_program.hpp"

namespace tilesim::compiler {

/// Starts loads earlier and waits for stores later, as far as the TCM has room. This is all that double
/// buffering and prefetching are.
void overlap_transfers(tiles::LoadedProgram& loaded, const tiles::Target& target, bool keep_addresses);

/// How long the chip will take over the program, links aside. It follows the tiles and the DMA engine as the
/// machine does, but each loop's body only once, so that candidates can be compared without simulating them.
double expected_cycles(const tiles::LoadedProgram& loaded, const tiles::Target& target);

}  // namespace tilesim::compiler
