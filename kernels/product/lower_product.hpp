#pragma once

#include "graph/program_builder.hpp"
#include "kernels/product/decoding.hpp"
#include "kernels/product/planner.hpp"

namespace tilesim::kernels {

/// What is applied to a product's sums before they are rounded and stored: a bias, an activation, a residual.
struct Epilogue {
  std::optional<Expr> formula;  ///< Operand 0 is the sum, and operand i + 1 is operands[i].
  Values operands;              ///< Each has the product's shape, if only by broadcasting.
};

/// Adds the steps of a product whose x, w and result have Geometry's shapes.
Value lower_product(ProgramBuilder& builder, const Value& x, const Value& w, const Window& window,
                    const ProductPlan& plan, const Epilogue& epilogue, DType result_type,
                    const Decoding& decoding = {}, const Values& widening_operands = {});

/// The epilogue for sums to which its last operand, of this number, is added first.
Expr adding_operand(const std::optional<Expr>& epilogue, int operand);

}  // namespace tilesim::kernels
