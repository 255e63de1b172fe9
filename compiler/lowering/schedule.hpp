#pragma once

#include <vector>

#include "compiler/lowering/fronts.hpp"

namespace tilesim::compiler {

/// Which of a loop's transfers have a second buffer, and so run beside the tiles' work.
enum class Buffering : std::uint8_t {
  None,
  Streams,  ///< Those that move at nearly every turn.
  All,
};

/// How the iteration space of a group's last task is cut into strips.
struct Cut {
  Dims blocks;         ///< The extent of a strip along each axis; empty to run whole.
  int innermost = -1;  ///< The parallel axis that changes fastest; -1 for the last. Reductions lie within it.
  Buffering buffering = Buffering::None;
  bool is_frugal = false;  ///< Strips take their op's smallest variant, not its fastest.

  bool is_whole() const { return blocks.empty(); }
};

/// Consecutive tasks that run together, a strip at a time. Each passes its strip to the next in the TCM.
struct Group {
  int first = 0;
  int last = 0;
  Cut cut;
  const Variant* variant = nullptr;  ///< Of a task that runs whole. Null: the fastest.
};

/// Which buffers are in the TCM when.
struct Residency {
  /// For each buffer and use, whether it stays in the TCM from its use before, or from its producer.
  std::vector<std::vector<bool>> kept;
  std::vector<bool> pinned;  ///< For each buffer, whether the TCM is its only home.

  bool operator==(const Residency&) const = default;
};

/// Every choice that the central pass makes, but for the forms.
struct Schedule {
  Residency residency;
  std::vector<Group> groups;
};

/// What the search, the cost model and the lowering share.
struct Problem {
  const PlacementJob& job;
  const TaskGraph& graph;
  Fronts& fronts;
  std::vector<int> forms;  ///< For each task.

  const Task& task(int number) const { return graph.tasks[number]; }
  const Kind& kind(int task) const { return graph.kind(task); }
  const Form& form(int task) const { return kind(task).forms[forms[task]]; }
  bool is_all_on_tiles() const { return job.plan.placement == Placement::Tcm; }
  /// As its producer's form gives it.
  memory::Layout layout_of(const Buffer& buffer) const;
  /// A buffer's share of one tile, when it is spread over all.
  Bytes tile_bytes(const Buffer& buffer) const;
  /// Of a TCM, after stacks and what is reserved.
  Bytes capacity() const;
};

/// Whether the buffer is whole in the TCM while the task runs.
bool is_held(const TaskGraph& graph, const Residency& residency, int buffer, int task);

/// Whether it has a copy in main memory at any time.
bool needs_main_memory(const TaskGraph& graph, const Residency& residency, int buffer);

/// The input of `task` that is exactly the result of the task before, which nothing else reads. -1 if none
/// is.
int chained_input(const TaskGraph& graph, int task);

}  // namespace tilesim::compiler
