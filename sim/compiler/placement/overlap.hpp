#pragma once

#include "tiles/loaded_program.hpp"

namespace tilesim::sim {

/// The same steps, with loads started earlier and stores waited for later, as far as no tile's live bytes
/// pass `limit`. This is all that double buffering and prefetching are. The result is not yet allocated.
tiles::LoadedProgram overlap_transfers(const tiles::LoadedProgram& serial, const tiles::Target& target,
                                       Bytes limit);

/// How long the chip will take over the program, links aside. It follows the tiles and the DMA engine as the
/// machine does, but each loop's body only once, so that candidates can be compared without simulating them.
double expected_cycles(const tiles::LoadedProgram& loaded, const tiles::Target& target);

}  // namespace tilesim::sim
