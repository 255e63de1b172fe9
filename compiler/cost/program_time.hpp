#pragma once

#include "tiles/loaded_program.hpp"

namespace tilesim::compiler {

/// For each step, the cycles that the chip spends at it in one run of the program. These are the machine's
/// own prices and queues, without its waits for other chips.
std::vector<double> time_program(const tiles::LoadedProgram& loaded, const tiles::Target& target);

}  // namespace tilesim::compiler
