#pragma once

#include "compiler/schedule/options.hpp"

namespace tilesim::compiler {

/// Gives each task the implementation that makes for the fewest cycles, conversions and moves included, among
/// those that can be placed.
void choose_forms(Problem& problem, Options& options);

}  // namespace tilesim::compiler
