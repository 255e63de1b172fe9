#pragma once

#include "compiler/schedule/schedule.hpp"

namespace tilesim::compiler {

/// The schedule's program, not yet priced or allocated. Every transfer is waited for as soon as it is
/// started.
Stage lower_schedule(const Problem& problem, const Schedule& schedule);

}  // namespace tilesim::compiler
