#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// All of the report that needs no run: layers, steps, memory and traffic.
traces::Report describe(const compiler::Executable& executable, const std::vector<int>& traced_tiles);

}  // namespace tilesim::sim
