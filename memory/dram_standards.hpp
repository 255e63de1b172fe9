#pragma once

#include "memory/specs.hpp"

namespace tilesim::memory {

/// The main memory's DRAM, with its standard's value in every member that the architecture leaves at 0.
DramSpec complete_dram(const MainMemorySpec& main, double clock);

/// Bytes per second over a long time: the peak, less what refresh takes.
double sustained_bandwidth(const MainMemorySpec& main, double clock);

}  // namespace tilesim::memory
