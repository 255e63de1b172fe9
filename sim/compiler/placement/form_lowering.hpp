#pragma once

#include "sim/compiler/placement/graph_lowering.hpp"
#include "sim/compiler/placement/tasks.hpp"

namespace tilesim::sim {

/// One task, or one strip of it, as it is about to be lowered.
struct Work {
  const Task& task;
  int form = 0;
  const kernels::Op& op;
  kernels::Values inputs;
  kernels::Types outputs;
  const kernels::Variant* variant = nullptr;
};

/// Converts and moves the inputs as the form demands, lowers the op, and returns its results as the form has
/// them.
kernels::Values lower_in_form(GraphLowering& lowering, Work work);

}  // namespace tilesim::sim
