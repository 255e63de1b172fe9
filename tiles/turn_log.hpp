#pragma once

#include <array>
#include <vector>

#include "tiles/program.hpp"

namespace tilesim::tiles {

/// Tells a sink how a chip spends its time. The first turns of a loop are told step by step, and the others
/// in summary, so that a trace grows with the program and not with the run.
class TurnLog {
 public:
  /// `first_step` is what the sink calls the program's step 0. So many turns of a pipeline are told in
  /// detail.
  TurnLog(const Program& program, traces::EventSink& sink, int chip, int first_step, Index pipeline_turns);

  /// Times count from the start of the run.
  void spend(int step, traces::Engine engine, traces::Activity activity, Cycles start, Cycles cycles);
  /// The layer that a step works for in the current turn.
  int layer_of(int step) const;

  void begin_loop(int step);
  void begin_turn(Index turn, Cycles now);
  void end_loop(Cycles now);

  /// Whether the innermost loop is past the turns that are told step by step.
  bool is_summarising() const { return summary_depth_ >= 0; }
  /// Starts a period of the innermost loop, which repeat() may later stand for. `level` names its length.
  void mark(int level);
  /// The loop ran so many more periods like the one since mark(), each of these cycles, from `now`.
  void repeat(int level, Index periods, Cycles cycles, Cycles now);

 private:
  /// One count for each of the tiles' activities, and last those of the loads and the stores.
  using Spent = std::array<Cycles, traces::kActivityNames.size() + 2>;

  struct OpenLoop {
    int first = 0;  ///< Its LoopBegin.
    int last = 0;   ///< Its LoopEnd.
    Index turn = 0;
    std::vector<std::vector<Spent>> at_marks;
  };

  const LoopBegin& loop_of(const OpenLoop& open) const;
  /// Its own in the current turn; within a repeat that is not open, all that it works for.
  std::span<const int> layers_of(int step) const;
  void tell_summary(Cycles now);

  const Program& program_;
  traces::EventSink& sink_;
  int chip_;
  int first_step_;
  Index pipeline_turns_;
  std::vector<int> loop_ends_;
  std::vector<std::span<const int>> layers_;  ///< For each step, over all turns.
  std::vector<OpenLoop> open_;
  int summary_depth_ = -1;  ///< The loop that is being summarised, if any.
  Cycles summary_start_ = 0;
  std::vector<Spent> summed_;  ///< For each step, all its time in summaries.
  std::vector<Spent> told_;    ///< How much of that the sink has heard of.
};

}  // namespace tilesim::tiles
