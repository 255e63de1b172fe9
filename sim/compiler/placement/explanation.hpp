#pragma once

#include "sim/compiler/placement/schedule.hpp"

namespace tilesim::sim {

/// Each tensor's place and layout and why, each move and its cost, and each op that cannot be placed.
traces::Decisions explain(const Problem& problem, kernels::Placement placement, const Schedule& schedule,
                          const tiles::LoadedProgram& loaded);

}  // namespace tilesim::sim
