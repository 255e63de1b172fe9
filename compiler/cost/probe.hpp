#pragma once

#include "compiler/lowering/schedule.hpp"

namespace tilesim::compiler {

/// Where a group finds its operands, and where it leaves its results.
struct Holding {
  enum class Place : std::uint8_t { Main, Held, Pinned };
  struct Result {
    bool held = false;
    bool stored = false;
  };
  std::vector<Place> operands;  ///< Those of all its tasks, in order.
  std::vector<Result> results;

  /// With nothing in main memory.
  static Holding on_tiles(const Problem& problem, int task);
  static Holding of(const Problem& problem, const Residency& residency, int first, int last);
};

/// A transfer that may overlap the work of other groups.
struct EdgeTransfer {
  int operand = -1;  ///< Of a load: its place in Holding::operands.
  double cycles = 0;
  Bytes bytes = 0;  ///< Of the fullest tile.
};

/// What a group costs on its own. Cycles are those that the machine charges for the same steps.
struct GroupCost {
  Bytes bytes = 0;  ///< Of the fullest tile, beside the buffers that are held.
  double work = 0;  ///< Cycles of the tiles.
  double dma = 0;   ///< Cycles of the DMA engine.
  std::vector<EdgeTransfer> first_loads;
  double body = 0;       ///< From when those have landed until the tiles are done.
  double last_turn = 0;  ///< The end of that time, in which it loads nothing.
  EdgeTransfer last_stores;

  /// The cycles before the tiles can start, and after they are done.
  double edge_cycles(const tiles::Target& target) const;
};

/// One way to run a group.
struct Option {
  Group group;
  GroupCost cost;
};

/// Lowers and prices a task that runs whole.
Option probe_whole(const Problem& problem, const Group& group, const Holding& holding);

/// Lowers and prices typical strips of the group's blocks. Gives the best order of the loops for each kind of
/// buffering, fewest bytes first; nothing if the group cannot be cut so.
std::vector<Option> probe_strips(const Problem& problem, const Group& group, const Holding& holding);

}  // namespace tilesim::compiler
