#pragma once

#include <map>
#include <vector>

#include "base/dims.hpp"
#include "base/numbers.hpp"

namespace tilesim::tiles {

/// Lets chips that meet in a loop agree to skip the same number of its turns, once all keep one pace. The
/// kernel then runs a shorter loop, and each chip adds the rest to its own time.
class JointSkips {
 public:
  /// Returns the new chip's number.
  int add_chip() { return chips_++; }

  /// Called as each period of alike turns starts. `visit` counts the joint loops that the chip has entered.
  /// `pace` is a period's cycles if the last two were the same, or else 0. Returns how many of `spare`
  /// periods to skip now. A visit skips once, by whichever length of period is first agreed on.
  Index periods_to_skip(Index visit, Index period, int chip, Cycles pace, Index spare);
  void leave(Index visit);

 private:
  struct Vote {
    Cycles pace = 0;
    Index spare = 0;  ///< At its next period.
    bool has_skipped = false;
  };
  struct Ballot {
    std::map<Index, std::vector<Vote>> votes;  ///< By the length of the period.
    Index period = 0;
    Index agreed = 0;
    int chips_left = 0;
  };

  int chips_ = 0;
  std::map<Index, Ballot> ballots_;
};

}  // namespace tilesim::tiles
