#include "tiles/joint_skips.hpp"

#include <algorithm>

namespace tilesim::tiles {

Index JointSkips::periods_to_skip(Index visit, Index period, int chip, Cycles pace, Index spare) {
  Ballot& ballot = ballots_[visit];
  std::vector<Vote>& votes = ballot.votes[period];
  votes.resize(chips_);
  Vote& own = votes[chip];
  if (ballot.agreed > 0)
    return period != ballot.period || std::exchange(own.has_skipped, true) ? 0 : ballot.agreed;
  own = {pace, spare - 1};
  if (pace == 0 || std::ranges::any_of(votes, [&](const Vote& vote) { return vote.pace != pace; })) return 0;
  ballot.agreed = std::max<Index>(0, std::ranges::min(votes, {}, &Vote::spare).spare);
  ballot.period = period;
  own.has_skipped = ballot.agreed > 0;
  return ballot.agreed;
}

void JointSkips::leave(Index visit) {
  if (++ballots_[visit].chips_left == chips_) ballots_.erase(visit);
}

}  // namespace tilesim::tiles
