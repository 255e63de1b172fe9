#pragma once

#include "kernels/collectives/link_steps.hpp"

namespace tilesim::kernels {

/// Emits a schedule's rounds. They work on matrices with one row for each member of a group; a ring's rounds
/// are one loop.
class Rounds {
 public:
  Rounds(ProgramBuilder& builder, const exchange::Schedule& schedule)
      : builder_(builder), schedule_(schedule) {}

  /// That of a matrix with its rows numbered by the schedule's levels. Slots have this shape.
  Dims shape_by_levels(Index columns) const;
  /// The row that belongs to the replica itself.
  Slot own_row(Slot matrix) const;

  /// The sum, over the group, of this member's row, as [1, columns].
  Value reduce_scatter(const Value& matrix);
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

  /// Cuts columns into lanes. A lane past the end has none.
  memory::AxisCuts lanes_of(Index columns) const;
  std::vector<int> under_way(const exchange::Stint& stint, std::size_t lanes) const;
  /// The block of the member that stands `behind` places, and one more for each turn, up the lane's ring.
  tiles::Pick block_behind(int lane, int phase, Index behind) const;
  tiles::Pick neighbour(int lane, int phase, int places) const;
  Value sum_directly(const Value& matrix);
  void begin_phase(int phase, std::vector<Summing>& lanes);
  void sum_round(const exchange::Stint& stint, const std::vector<Summing>& lanes);

  ProgramBuilder& builder_;
  const exchange::Schedule& schedule_;
};

}  // namespace tilesim::kernels
