#pragma once

#include "compiler/lowering/schedule.hpp"

namespace tilesim::compiler {

/// The program that carries a schedule out. Outside the loops of strips, each transfer is waited for at once.
Stage lower_schedule(const Problem& problem, const Schedule& schedule,
                     const std::function<void(double)>& progress);

}  // namespace tilesim::compiler
