#pragma once

#include "compiler/schedule/schedule.hpp"

namespace tilesim::compiler {

/// Each tensor's place and layout and why, each move and its cost, and each op that cannot be placed.
traces::Decisions explain(const Problem& problem, Placement placement, const Schedule& schedule,
                          const tiles::LoadedProgram& loaded);

}  // namespace tilesim::compiler
