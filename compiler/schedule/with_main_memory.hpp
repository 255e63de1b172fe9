#pragma once

#include "compiler/schedule/probe.hpp"

namespace tilesim::compiler {

/// A schedule, carried out.
struct Placed {
  Schedule schedule;
  Stage stage;
  double cycles = 0;  ///< Expected; infinite if it does not fit.
};

/// The best strips and overlap for these forms and this residency. Nothing if no strips fit.
std::optional<Placed> place_as(const Problem& problem, Prober& prober, std::vector<int> forms,
                               Residency residency);

/// Searches for the residency too, unless `placement` is Main.
Placed place_with_main_memory(Problem problem, Placement placement);

}  // namespace tilesim::compiler
