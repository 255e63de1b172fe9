#pragma once

#include "compiler/lowering/job.hpp"
#include "graph/op.hpp"
#include "graph/value.hpp"

namespace tilesim::compiler {

/// What equal tasks share. It is planned once.
struct Kind {
  OpPtr op;
  int node = 0;  ///< The first of this kind.
  Types inputs;
  Types outputs;
  Types operands;  ///< Of the buffers behind the inputs.
  Values views;    ///< Each input, were those buffers dense. A piece's variable is its operand's number.
  std::vector<Form> forms;
  std::optional<IterationSpace> space;  ///< Nothing if it can only run whole.
  std::string key;  ///< The same for equal kinds of other graphs. Empty if it cannot be compared.
};

/// A node that does work. The views between tasks have no place of their own.
struct Task {
  int node = 0;
  int kind = 0;
  std::vector<int> operands;              ///< The buffers that it reads, each once.
  std::vector<std::vector<int>> sources;  ///< For each input, the buffers that it shows.
  std::vector<int> results;               ///< For each output, its buffer: an input's, if it works in place.
  /// How many edges of loops come before it. Nothing is carried in the TCM across one.
  int section = 0;
  int begins_repeat = -1;
  bool ends_repeat = false;

  bool is_edge_of_repeat() const { return begins_repeat >= 0 || ends_repeat; }
};

/// A tensor that takes memory.
struct Buffer {
  TensorId tensor = 0;
  TensorType type;
  int producer = -1;      ///< -1 for inputs, weights and constants.
  int output = 0;         ///< Which of the producer's.
  std::vector<int> uses;  ///< The tasks that read it, in order.
  bool persistent = false;
  bool overwritten = false;
  bool has_fixed_place = false;  ///< A task with side effects reaches it, so it may have only one copy.
  bool rotates = false;          ///< It belongs to a Family, and so has its home in main memory.
  int stand_in = -1;  ///< If a later turn of a repeat makes it: the buffer that the first turn makes there.

  /// The task before use number `use` at which it was last at hand.
  int before(std::size_t use) const { return use == 0 ? producer : uses[use - 1]; }
};

/// The buffers that take one place in a repeat, one for each turn.
struct Family {
  std::vector<int> members;
  bool is_produced = false;     ///< By the turn itself.
  bool is_short_lived = false;  ///< Each member but the last is dead after the next turn.
};

/// Equal runs of tasks, of which only the first is kept, as the body of a loop.
struct Repeat {
  Index count = 0;
  std::vector<Family> families;
  std::map<int, std::vector<int>> layers;  ///< For each layer of the body, the layer at each turn.
};

struct TaskGraph {
  std::vector<Kind> kinds;
  std::vector<Task> tasks;
  std::vector<Buffer> buffers;
  std::vector<Repeat> repeats;
  std::vector<int> buffer_of_tensor;  ///< -1 for a view.
  std::vector<int> view_of_tensor;    ///< The view node that makes it, or -1.
  std::vector<TensorId> same_tensor;  ///< For a result that is computed in place, the input. Else itself.

  const Kind& kind(int task) const { return kinds[tasks[task].kind]; }
};

/// The value of a tensor that takes no memory: one number lives in the code that uses it.
std::optional<double> sole_number(const TensorInfo& info);

TaskGraph find_tasks(const PlacementJob& job);

}  // namespace tilesim::compiler
