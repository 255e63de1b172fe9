#pragma once

#include "kernels/product/lower_product.hpp"

namespace tilesim::kernels {

/// What matrix products and convolutions share. After the first two inputs come the operands of a widening,
/// which have the second's rank, and then those of a fused epilogue, which broadcast to the output's shape.
class ProductOp : public Op {
 public:
  Types infer(const Types& inputs) const final;
  Index flops(const Types& inputs, const Types& outputs) const override;
  bool is_kernel(const Types& /*inputs*/, int input) const final { return input == 1; }
  void describe(Fingerprint& print) const override;
  std::optional<IterationSpace> space(const Types& inputs) const final;
  OpPtr part(const Types& inputs, const Part& part) const final;
  std::vector<Variant> variants(const Planning& planning) const final;
  Values lower(const Lowering& lowering) const final;

  /// Operand 0 is the product, and the others are the inputs after the widening's.
  const std::optional<Expr>& epilogue() const { return epilogue_; }
  /// Has no gradient: epilogues are fused after autodiff.
  OpPtr with_epilogue(const Expr& formula, DType result) const;
  const Decoding& decoding() const { return decoding_; }
  OpPtr with_decoding(const Decoding& decoding, const std::optional<Expr>& epilogue, DType result) const;

 protected:
  /// The two operands in Geometry's shapes, and the way back from its y.
  struct Canonical {
    Value x;
    Value w;
    Window window;
    Dims output_order = Dims::iota(5);  ///< y, transposed by this, has the output's elements in order.
    bool is_batch = false;
  };
  /// Reshapes a value, by a copy if need be.
  using Reshaper = std::function<Value(const Value&, const Dims&)>;

  virtual std::shared_ptr<ProductOp> clone() const = 0;
  /// Refuses operands that do not go together.
  virtual Dims output_shape(const Dims& a, const Dims& b) const = 0;
  virtual Canonical canonical(const Value& a, const Value& b, const Reshaper& reshape) const = 0;
  /// Given a space with an axis for each of the output's, adds the summed axes and the two operands' maps.
  virtual void map_operands(const Dims& a, const Dims& b, IterationSpace& space) const = 0;
  /// The product for a box of that space. Its epilogue is set afterwards.
  virtual std::shared_ptr<ProductOp> product_for(const Dims& /*a*/, const Dims& /*b*/,
                                                 const Box& /*box*/) const {
    return clone();
  }

 private:
  Value lower_body(const Lowering& lowering) const;
  Geometry geometry(const Types& inputs) const;

  std::optional<Expr> epilogue_;
  Decoding decoding_;
  std::optional<DType> result_;  ///< Default: the first input's type.
  bool gives_sums_ = false;      ///< In 32 bits, for a later part to add to.
};

}  // namespace tilesim::kernels
