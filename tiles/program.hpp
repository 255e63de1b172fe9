#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "memory/mapping.hpp"
#include "memory/view.hpp"
#include "tiles/codelet.hpp"
#include "traces/event.hpp"

namespace tilesim::tiles {

using VariableId = int;

/// A tensor with a place. In main memory its grid has one cell.
struct Variable {
  std::string name;
  memory::DType dtype = memory::DType::Float32;
  memory::Mapping mapping;
  traces::Category category = traces::Category::Temporaries;
  memory::Space space = memory::Space::Tcm;
  memory::Layout layout = memory::Layout::Flat;
  bool persistent = false;  ///< Keeps its bytes from one run of the program to the next.
  /// If set, this is only a way for a codelet to index that variable: other axes over the same cells and
  /// bytes.
  std::optional<VariableId> alias_of;
};

/// Moves a transfer with the counter of an enclosing loop. The axes that it moves along must be uncut, so
/// that every turn costs the same.
struct LoopShift {
  int depth = 0;     ///< Which loop; 0 is the outermost.
  Index source = 0;  ///< Added to the view's offset at each turn.
  Dims window;       ///< Added to the window's origin at each turn; empty for none.
};

/// Copies a view of one variable to a window of another. Each cell of the destination gets its part of the
/// window.
struct Transfer {
  VariableId source = 0;
  memory::View view;
  VariableId destination = 0;
  Box window;  ///< Has the view's shape.
  std::vector<LoopShift> shifts;
};

/// Sets a whole variable to one value before transfers land in it. Padding is filled, never sent.
struct Fill {
  VariableId variable = 0;
  double value = 0;
  Index elements = 0;  ///< How many of the fullest cell's elements no transfer overwrites.
};

/// A barrier, then transfers between tiles, all at once.
struct Exchange {
  std::vector<Fill> fills;
  std::vector<Transfer> transfers;
};

/// A codelet on each tile that holds a cell of the first output. A variable may be both input and output.
struct ComputeSet {
  CodeletPtr codelet;
  std::vector<VariableId> inputs;
  std::vector<VariableId> outputs;
};

/// Starts transfers to or from main memory. They run beside later steps, and have landed once a Wait names
/// this one.
struct DmaStart {
  std::vector<Fill> fills;
  std::vector<Transfer> transfers;
};

struct Wait {
  int step = 0;
};

/// The host writes a whole variable, in no simulated time.
struct HostWrite {
  int stream = 0;  ///< Tells the host which tensor this is.
  VariableId variable = 0;
};

/// The host reads a tensor, in no simulated time. The transfers' destination is the host's own copy.
struct HostRead {
  int stream = 0;
  memory::TensorType type;
  double fill = 0;
  std::vector<Transfer> transfers;
};

/// The steps up to the matching LoopEnd run `count` times.
struct LoopBegin {
  Index count = 1;
};

struct LoopEnd {};

struct Step {
  std::variant<Exchange, ComputeSet, DmaStart, Wait, HostWrite, HostRead, LoopBegin, LoopEnd> action;
  std::string name;
  int layer = -1;
  traces::Phase phase = traces::Phase::Forward;
  int node = -1;  ///< The graph node that it was lowered from.
};

/// What one chip runs. Timing reads it, and with values on the same steps are executed. Loops stay loops: the
/// tree of steps is stored flat, bracketed by LoopBegin and LoopEnd.
struct Program {
  std::vector<Variable> variables;
  std::vector<Step> steps;

  /// The variable that owns the bytes.
  VariableId storage_of(VariableId id) const { return variables[id].alias_of.value_or(id); }
};

}  // namespace tilesim::tiles
