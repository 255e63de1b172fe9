#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/op.hpp"
#include "graph/value.hpp"

namespace tilesim::graph {

using traces::Category;

/// What a codelet wants of a value: which box on which tile.
struct Need {
  Value value;
  Mapping mapping;  ///< Has the value's shape.
  double fill = 0;  ///< For cells that reach outside that shape.
  bool always_copy = false;
};

/// The axes of a variable, seen from a Value that is a permutation of it. Working in this frame moves no
/// data.
struct Frame {
  Mapping mapping;
  Dims shape;  ///< Of the Value.
  Dims order;  ///< Transposing the Value by this gives the variable's element order.

  /// A value of `shape`, indexed like the variable. Nothing if strides cannot express that.
  std::optional<Value> enter(const Value& value) const;
  /// The reverse, for all of a variable with this frame's mapping.
  Value leave(const Value& value) const;
};

/// Ops add their variables and steps to a Program through this.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(const tiles::Target& target) : target_(target) {}

  const tiles::Target& target() const { return target_; }
  tiles::Program& program() { return program_; }
  const tiles::Variable& variable(VariableId id) const { return program_.variables[id]; }

  /// What the following steps and variables are reported under.
  struct Label {
    std::string name;
    int node = -1;
    Origin origin;
  };
  Label label;

  /// A new variable. The results of an op are Activations.
  VariableId add_variable(const std::string& name, DType dtype, const Mapping& mapping,
                          Category category = Category::Temporaries);
  /// A variable that the host fills: it takes the mapping that suits its first consumer.
  VariableId add_source(const std::string& name, const TensorType& type, Category category, bool persistent);
  VariableId add_in_main_memory(const std::string& name, const TensorType& type, Category category);
  /// Lets a codelet index a variable by another grid with the same cells.
  VariableId add_alias(VariableId id, const Grid& grid);
  /// All of a variable, in its own shape.
  Value value_of(VariableId id) const;

  /// A mapping over the whole chip with cells of a useful size. Small ones start on different tiles.
  Mapping spread(const TensorType& type, const Dims& whole_axes = {});
  /// Lays a grid that does not fill the chip on the tiles after those of the last such grid. A large one
  /// lies where it lay before, so that equal ops move their data alike.
  Mapping lay(const Grid& grid);
  /// The tile on which lay() starts the next such grid. Steps that are to share buffers start from the same.
  int& next_tile() { return next_tile_; }
  /// Whether the value shows a source that has no mapping yet.
  bool is_unplaced(const Value& value) const;
  /// Gives such a source the owning mapping, which has the value's shape, or failing that an even one.
  void place(const Value& value, const Mapping& mapping);
  /// The frame of a value that shows each element of one placed TCM variable once.
  std::optional<Frame> frame_of(const Value& value) const;

  /// Brings each value to the tiles that need it, in one exchange, and returns the variables for the codelet
  /// to read. One that already lies as needed is returned as it is. The others are landing buffers.
  std::vector<VariableId> gather(const std::vector<Need>& needs);
  /// A new variable with this owning mapping that holds the value.
  VariableId copy(const Value& value, const Mapping& mapping, Category category = Category::Activations);
  /// Overwrites part of a variable. With a shift, the window moves at each turn of a loop.
  void write(const Value& value, VariableId destination, const Dims& origin,
             const std::optional<tiles::LoopShift>& shift = std::nullopt);
  /// A view if strides allow it, else a copy.
  Value reshape(const Value& value, const Dims& shape);
  /// The value as one piece without gaps, copied if need be.
  Value solid(const Value& value);

  /// Runs the codelet on every tile that holds a cell of the first output.
  void compute(tiles::CodeletPtr codelet, std::vector<VariableId> inputs, std::vector<VariableId> outputs);

  /// Steps up to end_loop() run `count` times. Returns the loop's depth.
  int begin_loop(Index count);
  void end_loop();
  int loop_depth() const { return loop_depth_; }
  /// Element first + step x counter of `axis`, without that axis, for the loop at `depth`. The value must be
  /// all of a variable whose mapping does not cut that axis.
  Value at_counter(const Value& value, int axis, int depth, Index first = 0, Index step = 1) const;

  /// Returns the step's number.
  int add_step(decltype(tiles::Step::action) action, const std::string& what);
  /// The transfers, and the fill for any gaps, that put a value at `origin` of a variable.
  tiles::Exchange transfers_to(const Value& value, VariableId destination, const Dims& origin,
                               double fill = 0);

  /// Places the sources that no consumer placed, and hands the program over.
  tiles::Program finish();

 private:
  void place_evenly(VariableId id);
  std::optional<VariableId> already_there(const Need& need);
  void run_transfers(tiles::Exchange exchange);

  const tiles::Target& target_;
  tiles::Program program_;
  std::vector<bool> placed_;
  std::map<std::uint64_t, int> large_grids_;  ///< The first tile of each.
  int next_tile_ = 0;
  int next_sparse_tile_ = 0;
  int loop_depth_ = 0;
  int tickets_ = 0;
};

}  // namespace tilesim::graph
