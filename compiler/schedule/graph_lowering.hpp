#pragma once

#include <unordered_map>

#include "compiler/schedule/placement.hpp"
#include "graph/program_builder.hpp"

namespace tilesim::compiler {

/// Carries out the central pass's choices: it keeps each tensor's Value while ops add their steps to one
/// program.
class GraphLowering {
 public:
  explicit GraphLowering(const PlacementJob& job);

  ProgramBuilder& builder() { return builder_; }

  /// Gives an input, a weight or a constant its variable. One that is read without this lies on the tiles.
  void add_source(TensorId id, memory::Space space);
  const Value& value(TensorId id);
  Values values(const std::vector<TensorId>& ids);
  void set_value(TensorId id, Value value) { values_[id] = std::move(value); }
  std::string name_of(TensorId id) const;

  /// Labels the steps that follow as the node's.
  void begin_node(int node);
  /// Lowers the current node's op, or one that stands for a part of it.
  Values lower(const Op& op, const Values& inputs, const Types& outputs, const Variant* variant,
               int form = 0);

  /// Leaves pricing and allocation to the caller.
  Stage finish();

 private:
  const PlacementJob& job_;
  ProgramBuilder builder_;
  std::unordered_map<TensorId, Value> values_;
  Stage stage_;
};

}  // namespace tilesim::compiler
