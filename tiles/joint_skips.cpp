#include "tiles/joint_skips.hpp"

#include <algorithm>

namespace tilesim::tiles {

Index JointSkips::turns_to_skip(Index visit, int chip, Cycles pace, Index spare) {
  Ballot& ballot = ballots_[visit];
  ballot.votes.resize(chips_);
  Vote& own = ballot.votes[chip];
  if (ballot.agreed > 0) return std::exchange(own.has_skipped, true) ? 0 : ballot.agreed;
  own = {pace, spare - 1};
  if (pace == 0 || std::ranges::any_of(ballot.votes, [&](const Vote& vote) { return vote.pace != pace; }))
    return 0;
  ballot.agreed = std::max<Index>(0, std::ranges::min(ballot.votes, {}, &Vote::spare).spare);
  own.has_skipped = true;
  return ballot.agreed;
}

void JointSkips::leave(Index visit) {
  if (++ballots_[visit].chips_left == chips_) ballots_.erase(visit);
}

}  // namespace tilesim::tiles
