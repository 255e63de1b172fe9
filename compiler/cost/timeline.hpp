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

/// The cycles of a whole schedule, in which loads start as early as `capacity` leaves them room.
double time_schedule(const Problem& problem, const Residency& residency, const std::vector<Choice>& choices,
                     Bytes capacity);

}  // namespace tilesim::compiler
