#pragma once

#include <unordered_map>

#include "kernels/core/program_builder.hpp"
#include "sim/compiler/placement/placement.hpp"

namespace tilesim::sim {

/// Carries out the central pass's choices: it keeps each tensor's Value while ops add their steps to one
/// program.
class GraphLowering {
 public:
  explicit GraphLowering(const PlacementJob& job);

  kernels::ProgramBuilder& builder() { return builder_; }

  /// Gives an input, a weight or a constant its variable. One that is read without this lies on the tiles.
  void add_source(kernels::TensorId id, memory::Space space);
  const kernels::Value& value(kernels::TensorId id);
  kernels::Values values(const std::vector<kernels::TensorId>& ids);
  void set_value(kernels::TensorId id, kernels::Value value) { values_[id] = std::move(value); }
  std::string name_of(kernels::TensorId id) const;

  /// Labels the steps that follow as the node's.
  void begin_node(int node);
  /// Lowers the current node's op, or one that stands for a part of it.
  kernels::Values lower(const kernels::Op& op, const kernels::Values& inputs, const kernels::Types& outputs,
                        const kernels::Variant* variant, int form = 0);

  /// Leaves pricing and allocation to the caller.
  Stage finish();

 private:
  const PlacementJob& job_;
  kernels::ProgramBuilder builder_;
  std::unordered_map<kernels::TensorId, kernels::Value> values_;
  Stage stage_;
};

}  // namespace tilesim::sim
