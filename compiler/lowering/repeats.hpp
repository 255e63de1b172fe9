#pragma once

#include "compiler/lowering/tasks.hpp"

namespace tilesim::compiler {

/// Finds runs of equal layers by the kinds of their tasks and the way that these are wired, whatever their
/// names, and leaves one turn of each. What passes from turn to turn does so through main memory, so a run is
/// folded only if the TCMs could keep little of that anyway.
void fold_repeats(const PlacementJob& job, TaskGraph& graph);

}  // namespace tilesim::compiler
