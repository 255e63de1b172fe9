#pragma once

#include "compiler/schedule/probe.hpp"

namespace tilesim::compiler {

/// For each task, the implementation that makes for the fewest cycles, conversions and moves included, among
/// those that can be placed.
std::vector<int> choose_forms(const Problem& problem, Prober& prober);

}  // namespace tilesim::compiler
