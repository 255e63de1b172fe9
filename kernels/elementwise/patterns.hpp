#pragma once

#include "graph/rule.hpp"
#include "kernels/elementwise/expr.hpp"

// Patterns for arithmetic that a framework has written out.
namespace tilesim::kernels {

/// A map() of exactly this formula.
Pattern computes(const Expr& formula, std::vector<Pattern> operands,
                 Pattern::Operands order = Pattern::Operands::InOrder);

/// An apply() of `fn`. The operands of a sum or a product may come in either order.
Pattern applies(Fn fn, std::vector<Pattern> operands);

/// The value of a constant of one element.
std::optional<double> scalar_constant(Tensor tensor);

/// Whether it is such a constant, and `value` as nearly as its type or a programmer would write it.
bool is_about(Tensor tensor, double value);

}  // namespace tilesim::kernels
