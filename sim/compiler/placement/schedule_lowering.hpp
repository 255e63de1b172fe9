#pragma once

#include "sim/compiler/placement/schedule.hpp"

namespace tilesim::sim {

/// The schedule's program, not yet priced or allocated. Every transfer is waited for as soon as it is
/// started.
Stage lower_schedule(const Problem& problem, const Schedule& schedule);

}  // namespace tilesim::sim
