#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// Adds what each link and controller of a mesh carries in a step, and one replica's hop_bytes.
void describe_fabric(const compiler::Executable& executable, traces::Report& report);

}  // namespace tilesim::sim
