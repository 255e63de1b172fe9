#pragma once

#include "kernels/product/lower_product.hpp"

namespace tilesim::kernels {

/// What matrix products and convolutions share. Inputs after the first two are operands of a fused epilogue,
/// and broadcast to the output's shape.
class ProductOp : public Op {
 public:
  Types infer(const Types& inputs) const final;
  Index flops(const Types& inputs, const Types& outputs) const final;
  std::optional<Strip> strip(const Types& inputs, const Box& box) const final;
  std::vector<Variant> variants(const Planning& planning) const final;
  Values lower(const Lowering& lowering) const final;

  /// Operand 0 is the product, and operand i is input i + 1.
  const std::optional<Expr>& epilogue() const { return epilogue_; }
  /// Has no gradient: epilogues are fused after autodiff.
  OpPtr with_epilogue(const Expr& formula) const;

 protected:
  /// The two operands in Geometry's shapes, and the way back from its y.
  struct Canonical {
    Value x;
    Value w;
    Window window;
    Dims output_order = Dims::iota(5);  ///< y, transposed by this, has the output's elements in order.
  };
  /// Reshapes a value, by a copy if need be.
  using Reshaper = std::function<Value(const Value&, const Dims&)>;

  virtual std::shared_ptr<ProductOp> clone() const = 0;
  /// Refuses operands that do not go together.
  virtual Dims output_shape(const Dims& a, const Dims& b) const = 0;
  virtual Canonical canonical(const Value& a, const Value& b, const Reshaper& reshape) const = 0;
  /// The strip of the product alone; its op must be a ProductOp, or null for this one.
  virtual std::optional<Strip> strip_operands(const Dims& a, const Dims& b, const Box& box) const = 0;

 private:
  Value lower_body(const Lowering& lowering) const;
  Geometry geometry(const Types& inputs) const;

  std::optional<Expr> epilogue_;
};

}  // namespace tilesim::kernels
