#pragma once

#include <set>

#include "compiler/cost/timeline.hpp"
#include "compiler/schedule/residency.hpp"

namespace tilesim::compiler {

/// A schedule, with what the cost model expects of it.
struct Candidate {
  Residency residency;
  std::vector<Choice> choices;
  double cycles = 0;
  double busiest = 0;  ///< As in ScheduleTime.
  Bytes bytes = 0;     ///< At the peak, on the fullest tile. With all on the tiles: every task's temporaries.

  Schedule schedule() const;
};

/// Proposes schedules, most promising first. Its estimates count neither code, nor gaps between buffers, nor
/// uneven tiles, so it is shown the program that each one gave.
class Search {
 public:
  Search(const Problem& problem, Options& options);

  /// Nothing once no other is likely to be better than those it has seen. The first call always gives one.
  std::optional<Candidate> next();
  void learn(const Candidate& candidate, const Stage& stage);
  /// Of all the programs that it was shown.
  Index steps_lowered() const { return steps_lowered_; }

 private:
  Candidate on_tiles();
  const Candidate& closest();
  const Candidate* with_main_memory();
  const Candidate& candidate_for(int rung, int style);
  void estimate(Candidate& candidate, const Wish& wish);
  const Candidate* improve_residency(const Candidate* best);
  bool is_new_and_fits(const Candidate& candidate) const;
  void shrink_overflowing(const Candidate& candidate, const tiles::LoadedProgram& overflowing, Bytes margin);

  const Problem& problem_;
  Options& options_;
  std::optional<Keeper> keeper_;
  Bytes most_bytes_;                 ///< For a whole schedule, with main memory.
  std::vector<Bytes> room_of_kind_;  ///< For temporaries, with everything on the tiles.
  std::deque<Option> own_options_;
  std::map<std::pair<int, int>, Candidate> candidates_;
  std::map<std::vector<std::vector<bool>>, Candidate> variations_;  ///< By what they keep.
  std::set<std::pair<double, Bytes>> tried_;  ///< By their estimates, which tell schedules apart.
  int overflows_ = 0;
  int vain_overflows_ = 0;  ///< Those in a row that came no closer.
  Bytes least_peak_ = std::numeric_limits<Bytes>::max();
  int timed_ = 0;
  Index steps_lowered_ = 0;
  double fewest_cycles_ = std::numeric_limits<double>::infinity();
  double least_surplus_ =
      std::numeric_limits<double>::infinity();  ///< Of a program's cycles over its estimate.
  /// The estimate that another schedule must beat.
  double best_estimate_ = std::numeric_limits<double>::infinity();
};

}  // namespace tilesim::compiler
