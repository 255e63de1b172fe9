#pragma once

#include "tiles/loaded_program.hpp"

namespace tilesim::tiles {

/// Steps in a row that involve nothing but the tiles, and so take the same time on every replica.
struct Stretch {
  int end = 0;  ///< The step after them.
  traces::CyclesByActivity cycles;
};

/// For each step, the longest stretch that starts there, which may be empty. With a carrier, an exchange
/// between tiles ends it.
std::vector<Stretch> find_stretches(const LoadedProgram& loaded, const Target& target, bool has_carrier);

}  // namespace tilesim::tiles
