#pragma once

#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {

/// An activation whose slope follows from its result, so that the backward pass needs only that.
struct GateFunction {
  Expr (*value)(const Expr& x);
  Expr (*slope)(const Expr& result);
};

/// Refuses an unknown name.
GateFunction gate_function(const std::string& name);

/// Collects the operands of a step's element-wise work, and runs formulas over them.
class GateWork {
 public:
  /// `valid` says which rows are within their length; none if all are. Unless `fused`, each function is a
  /// node.
  GateWork(Index units, Tensor valid, bool fused) : units_(units), valid_(valid), fused_(fused) {}

  Expr operand(Tensor tensor);
  /// One gate's columns of a tensor that holds several.
  Expr gate(Tensor gates, Index number);
  /// `otherwise` in the rows that are beyond their length.
  Expr if_valid(const Expr& value, const Expr& otherwise);

  /// The results have the first operand's type.
  Tensors run(const std::string& name, const std::vector<Expr>& formulas) const;

 private:
  Tensor primitive(const Expr& formula, std::map<const Expr::Node*, Tensor>& done) const;

  Index units_;
  Tensor valid_;
  bool fused_;
  Tensors operands_;
};

}  // namespace tilesim::kernels
