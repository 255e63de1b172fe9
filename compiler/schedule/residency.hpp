#pragma once

#include "compiler/schedule/options.hpp"

namespace tilesim::compiler {

/// Every buffer returns to main memory, or else none leaves the tiles.
Residency uniform_residency(const TaskGraph& graph, bool on_tiles);

/// Whether a buffer may stay in the TCM until this use of it, room permitting.
bool can_keep(const Problem& problem, int buffer, std::size_t use);

/// Decides which buffers stay in the TCM.
class Keeper {
 public:
  Keeper(const Problem& problem, Options& options);

  /// Keeps the buffers whose next use is nearest, then pins weights in what is left of the budget. A task
  /// that can be cut is left `working_share` of that for its strips; any other, all that it needs.
  Residency choose(Bytes budget, double working_share) const;
  /// Whether choose() would consider that.
  bool may_keep(int buffer, std::size_t use) const;

 private:
  /// From one use of a buffer, or its producer, to the next.
  struct Wait {
    int buffer = 0;
    std::size_t use = 0;
    int from = 0;
    int to = 0;
    Bytes bytes = 0;
  };
  /// What a task needs of the TCM.
  struct Load {
    Bytes held = 0;     ///< Whole buffers, its own or others'.
    Bytes staged = 0;   ///< Its operands that are not held.
    Bytes scratch = 0;  ///< Its temporaries, run whole.
    bool can_shrink = false;

    Bytes need(Bytes for_strips) const {
      return held + (can_shrink ? std::min(scratch + staged, for_strips) : scratch + staged);
    }
  };

  void add_operand(int buffer, int task);
  void pin_weights(const std::vector<Load>& loads, Bytes budget, Bytes for_strips,
                   Residency& residency) const;

  const Problem& problem_;
  std::vector<Load> loads_;   ///< With nothing held.
  std::vector<Wait> waits_;   ///< Shortest first.
  std::vector<int> weights_;  ///< Those that can be pinned, most used first.
};

/// For each task, the bytes of the buffers that are held while it runs, and of those among them that were not
/// held at the task before.
struct Occupancy {
  std::vector<Bytes> held;
  std::vector<Bytes> arriving;
};

Occupancy measure_occupancy(const Problem& problem, const Residency& residency);

}  // namespace tilesim::compiler
