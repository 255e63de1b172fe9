#pragma once

#include "graph/rule.hpp"
#include "kernels/elementwise/expr.hpp"

namespace tilesim::kernels {

/// A query, key or value as it was before a framework scaled it, or repeated its heads.
struct SourceOperand {
  Tensor base;
  std::vector<Node> views;  ///< From the base to the product's operand. At most the first is a broadcast.
  double factor = 1;        ///< The operand is so many times what they show.
  bool transposed = false;  ///< The operand is [..., depth, positions].

  /// Of [batch, heads] matrices, how many neighbouring heads are the same one.
  Index repeats(const Dims& leading) const;
  /// Adds the views to [batch, heads / group, positions, depth]. `group` is 1 or repeats().
  Tensor by_heads(const Dims& leading, Index group) const;
};

/// With a type, it also looks behind scaling, and behind casts from that type.
SourceOperand source_of(const Match& match, Tensor operand, std::optional<DType> scaled_type);

/// The formula of a map with one result, with the operands that are one known number filled in.
std::optional<Expr> formula_of(const Match& match, const Node& node);

/// If the formula is only a multiple of that operand, the factor.
std::optional<double> factor_of(const Expr& formula, int operand);

Dims last_two_swapped(int rank);

}  // namespace tilesim::kernels
