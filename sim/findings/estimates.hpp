#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// The area of so many chips; the energy is left at 0.
traces::Estimates estimate_area(const tiles::Target& target, int chips);

/// Energy and area, from the events of a finished run.
traces::Estimates estimate_costs(const compiler::Executable& executable, const traces::Report& report);

}  // namespace tilesim::sim
