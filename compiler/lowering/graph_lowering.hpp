#pragma once

#include "compiler/lowering/tasks.hpp"
#include "graph/program_builder.hpp"

namespace tilesim::compiler {

/// One program while ops add their steps to it, under the names of the graph's nodes and tensors.
class GraphLowering {
 public:
  explicit GraphLowering(const PlacementJob& job);

  ProgramBuilder& builder() { return builder_; }

  /// Gives an input, a weight or a constant its variable.
  Value add_source(TensorId id, memory::Space space);
  std::string name_of(TensorId id) const;

  /// Labels the steps that follow as the node's.
  void begin_node(int node);
  /// Lowers the current node's op, or one that stands for a part of it.
  Values lower(const Op& op, const Values& inputs, const Types& outputs, const Variant* variant,
               int form = 0);
  /// The same, with the inputs converted and moved as the form demands, and the results as the form has them.
  Values lower_in_form(const Kind& kind, int form, const Op& op, Values inputs, const Types& outputs,
                       const Variant* variant);
  /// The layers of a repeat's later turns are split as those of its first.
  void repeat_plans(const Repeat& repeat);

  /// Leaves pricing and allocation to the caller.
  Stage finish();

 private:
  const PlacementJob& job_;
  ProgramBuilder builder_;
  Stage stage_;
};

}  // namespace tilesim::compiler
