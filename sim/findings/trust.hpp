#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// The architecture's own statement, its error on left-out rows that resemble this run, and what in the run
/// no row covers.
std::string describe_trust(const compiler::Executable& executable, int chips);

}  // namespace tilesim::sim
