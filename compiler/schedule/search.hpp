#pragma once

#include "compiler/cost/timeline.hpp"
#include "compiler/schedule/residency.hpp"

namespace tilesim::compiler {

/// A schedule, with what the cost model expects of it.
struct Candidate {
  Residency residency;
  std::vector<Choice> choices;
  double cycles = 0;
  Bytes bytes = 0;  ///< At the peak, on the fullest tile.

  Schedule schedule() const;
};

/// Finds the fastest schedule that fits. The cost model counts neither code, nor gaps between buffers, nor
/// uneven tiles, so the search is told where a program overflowed, and asked again.
class Search {
 public:
  Search(const Problem& problem, Options& options);

  /// If nothing fits, the one that comes closest.
  Candidate best();
  /// Rules out the candidate, and all that come as close to the limit. False if nothing smaller is left.
  bool rule_out(const Candidate& candidate, const tiles::LoadedProgram& overflowing);

 private:
  Candidate on_tiles();
  Candidate with_main_memory();
  const Candidate& candidate_for(int rung, int style);

  const Problem& problem_;
  Options& options_;
  std::optional<Keeper> keeper_;
  Bytes most_bytes_;                 ///< For a whole schedule, with main memory.
  std::vector<Bytes> room_of_kind_;  ///< For temporaries, with everything on the tiles.
  std::deque<Option> own_options_;
  std::map<std::pair<int, int>, Candidate> candidates_;
  int failures_ = 0;
};

}  // namespace tilesim::compiler
