#pragma once

#include "kernels/reduce/reduce.hpp"

namespace tilesim::compiler {

/// A map, or a reduction of formulas, taken apart so that other work can join it.
struct VectorLoop {
  std::string name;
  std::vector<TensorId> inputs;
  std::vector<Expr> formulas;  ///< Over the inputs: a map's results, or a reduction's terms.
  std::vector<TensorId> outputs;
  const FusedReduction* reduction = nullptr;

  /// Nothing for any other node, and for one that works in place.
  static std::optional<VectorLoop> of(const Node& node);

  /// Stands for the tensor in a formula, and adds it to the inputs unless it is there or is one number.
  Expr read(Tensor tensor);
  /// Whether a vector unit's registers hold it.
  bool is_small() const;
  OpPtr op(const Graph& graph) const;
};

/// What a reader sees of a formula over inputs of these types that is stored as `dtype`. A float keeps its
/// excess precision, unless the formula narrows it on purpose. Nothing for a type that only memory can round.
std::optional<Expr> as_stored(const Expr& formula, const Types& inputs, DType dtype);

/// The operand of a loop over `view`'s input, for the same loop over its output. The view is a reshape or a
/// transpose. None if strides cannot follow it.
Tensor carry_through(const Node& view, Tensor operand);

}  // namespace tilesim::compiler
