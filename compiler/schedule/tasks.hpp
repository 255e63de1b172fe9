#pragma once

#include "compiler/schedule/placement.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {

/// A node that does work. The views between tasks have no place of their own.
struct Task {
  int node = 0;
  OpPtr op;
  Types inputs;
  Types outputs;
  std::vector<std::vector<int>> sources;  ///< For each input, the buffers that it shows.
  std::vector<int> results;               ///< For each output, its buffer: an input's, if it works in place.
  std::vector<Form> forms;
  bool can_be_cut = false;
};

/// A tensor that takes memory.
struct Buffer {
  TensorId tensor = 0;
  memory::TensorType type;
  int producer = -1;      ///< -1 for inputs, weights and constants.
  int output = 0;         ///< Which of the producer's.
  std::vector<int> uses;  ///< The tasks that read it, in order.
  bool persistent = false;
  bool overwritten = false;
  bool has_fixed_place = false;  ///< A task with side effects reaches it, so it may have only one copy.

  /// The task before use number `use` at which it was last at hand.
  int before(std::size_t use) const { return use == 0 ? producer : uses[use - 1]; }
};

struct TaskGraph {
  std::vector<Task> tasks;
  std::vector<Buffer> buffers;
  std::vector<int> buffer_of_tensor;  ///< -1 for a view.
  std::vector<int> view_of_tensor;    ///< The view node that makes it, or -1.
  /// For each task, how many edges of loops come before it. Nothing is carried in the TCM across one.
  std::vector<int> section;
};

TaskGraph find_tasks(const PlacementJob& job);

}  // namespace tilesim::compiler
