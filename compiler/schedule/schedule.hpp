#pragma once

#include <vector>

#include "compiler/schedule/fronts.hpp"
#include "compiler/schedule/tasks.hpp"

namespace tilesim::compiler {

/// Consecutive tasks that run together, one strip of the last one's output at a time. Each passes its strip
/// to the next in the TCM.
struct Group {
  int first = 0;
  int last = 0;
  Dims strips;  ///< How many along each axis; empty to run whole.
  bool first_axis_fastest = false;
  Bytes variant_bytes = 0;  ///< What an op's own plan may take.
  bool fits = true;
  double cycles = 0;       ///< As the search estimates them, for the group on its own.
  Bytes needed_bytes = 0;  ///< Of the TCM, in its smallest strips, if it does not fit.
};

/// Which buffers are in the TCM when.
struct Residency {
  /// For each buffer and use, whether it stays in the TCM from its use before, or from its producer.
  std::vector<std::vector<bool>> kept;
  std::vector<bool> pinned;  ///< For each buffer, whether it stays there from one step to the next.

  bool operator==(const Residency&) const = default;
};

/// Every choice that the central pass makes for a chip with main memory.
struct Schedule {
  std::vector<int> forms;  ///< For each task.
  Residency residency;
  std::vector<Group> groups;
};

/// What the steps of the search share.
struct Problem {
  const PlacementJob& job;
  const TaskGraph& graph;
  Fronts& fronts;
  Bytes capacity = 0;  ///< Of a TCM, after code and what is reserved.

  const Task& task(int number) const { return graph.tasks[number]; }
};

/// In the layout that its producer's form gives it.
memory::Layout layout_of(const TaskGraph& graph, const std::vector<int>& forms, const Buffer& buffer);

/// A buffer's share of one tile, when it is spread over all.
Bytes tile_bytes(const Problem& problem, const std::vector<int>& forms, const Buffer& buffer);

/// Whether the buffer is whole in the TCM while the task runs.
bool is_held(const TaskGraph& graph, const Residency& residency, int buffer, int task);

/// Whether it has a copy in main memory at any time.
bool needs_main_memory(const TaskGraph& graph, const Residency& residency, int buffer);

}  // namespace tilesim::compiler
