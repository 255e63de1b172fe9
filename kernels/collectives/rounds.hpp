#pragma once

#include "kernels/collectives/link_steps.hpp"

namespace tilesim::kernels {

/// Emits a schedule's rounds. They work on matrices with one row for each member of a group; a ring's rounds
/// are one loop.
class Rounds {
 public:
  Rounds(ProgramBuilder& builder, const exchange::Schedule& schedule)
      : builder_(builder), schedule_(schedule) {}

  /// Of one reduce-scatter, or one all-gather.
  Index count() const { return schedule_.rounds; }
  /// That of a matrix with its rows numbered by the schedule's levels. Slots have this shape.
  Dims shape_by_levels(Index columns) const;
  /// The row that belongs to the replica itself.
  Slot own_row(Slot matrix) const;

  /// The sum, over the group, of this member's row, as [1, columns].
  Value reduce_scatter(const Value& matrix);
  /// How many of its rows that has on the tiles at once. From main memory, it loads a block at a time.
  Index rows_on_tiles(const Value& matrix) const;
  /// Fills the other members' rows of a matrix in which each has written its own.
  void all_gather(const Slot& matrix);
  /// Sends row j, of one view, to member j, and puts what member j sends in row j of the result. Leaves out
  /// the member's own row.
  tiles::Wait start_swap(const Value& matrix, const Slot& result);
  /// The row that start_swap() leaves out.
  Value kept_row(const Value& matrix) const;

 private:
  /// One lane of a reduce-scatter.
  struct Summing {
    Value blocks;  ///< What the current phase sums.
    VariableId sum = 0;
    VariableId inbox = 0;
  };

  /// One round of each turn of a loop.
  struct Leg {
    int phase = 0;
    std::vector<int> lanes;
    Index first_round = 0;
    Index pace = 1;
    int depth = -1;
  };
  /// Starts a leg, and returns what finishes it.
  using LegStarter = std::function<std::function<void()>(const Leg&)>;

  /// Cuts columns into lanes. A lane past the end has none.
  memory::AxisCuts lanes_of(Index columns) const;
  /// The stint as one loop, in which each convoy starts a round as soon as its last has finished.
  void run_stint(const exchange::Stint& stint, std::size_t lanes, const LegStarter& start);
  /// The block of the member that stands `behind` places, and one more for each earlier round, up the lane's
  /// ring.
  tiles::Pick block_behind(const Leg& leg, int lane, Index behind) const;
  tiles::Pick neighbour(const Leg& leg, int lane, int places) const;
  bool is_read_by_dma(const Value& value) const;
  Value sum_directly(const Value& matrix);
  void begin_phase(int phase, std::vector<Summing>& lanes);
  std::function<void()> start_sums(const Leg& leg, const std::vector<Summing>& lanes);
  std::function<void()> start_passing(const Leg& leg, const Slot& matrix);

  ProgramBuilder& builder_;
  const exchange::Schedule& schedule_;
};

}  // namespace tilesim::kernels
