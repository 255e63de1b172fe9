#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/dims.hpp"

namespace tilesim::tiles {

/// Where a loop's turns run the same steps as those `period` earlier, so that timing may skip ahead.
struct AlikeTurns {
  /// Whole periods, all alike.
  struct Range {
    Index first = 0;
    Index periods = 0;
  };
  /// A turn that starts a period: how many of its range lie behind, and how many do not.
  struct Place {
    Index done = 0;
    Index left = 0;
  };

  Index period = 1;
  std::vector<Range> ranges;  ///< In order.

  std::optional<Place> place_of(Index turn) const {
    const auto later = std::ranges::upper_bound(ranges, turn, {}, &Range::first);
    if (later == ranges.begin()) return std::nullopt;
    const auto [first, periods] = later[-1];
    const Index done = (turn - first) / period;
    if (done >= periods || first + done * period != turn) return std::nullopt;
    return Place{done, periods - done};
  }
};

}  // namespace tilesim::tiles
