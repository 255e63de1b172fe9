#pragma once

#include "compiler/cost/probe.hpp"

namespace tilesim::compiler {

/// A group as a schedule has it.
struct Choice {
  int first = 0;
  int last = 0;
  const Option* option = nullptr;  ///< Shared with equal groups, so its own tasks may be others.
  Bytes held = 0;                  ///< By whole buffers, while it runs.

  Bytes bytes() const { return held + option->cost.bytes; }
};

struct ScheduleTime {
  double cycles = 0;
  double busiest = 0;  ///< The tiles' own cycles, or DMA's: what no overlap can go below.
};

/// Loads start as early as `capacity` leaves them room.
ScheduleTime time_schedule(const Problem& problem, const Residency& residency,
                           const std::vector<Choice>& choices, Bytes capacity);

}  // namespace tilesim::compiler
