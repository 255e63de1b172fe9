#pragma once

#include "compiler/schedule/graph_lowering.hpp"
#include "compiler/schedule/tasks.hpp"

namespace tilesim::compiler {

/// One task, or one strip of it, as it is about to be lowered.
struct Work {
  const Task& task;
  int form = 0;
  const Op& op;
  Values inputs;
  Types outputs;
  const Variant* variant = nullptr;
};

/// Converts and moves the inputs as the form demands, lowers the op, and returns its results as the form has
/// them.
Values lower_in_form(GraphLowering& lowering, Work work);

}  // namespace tilesim::compiler
