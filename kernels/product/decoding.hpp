#pragma once

#include <optional>

#include "kernels/elementwise/expr.hpp"

namespace tilesim::kernels {

/// What a product does to quantised operands as it loads them.
struct Decoding {
  /// Subtracted from the codes. That is free: a chip folds it into the bias.
  double x_zero = 0;
  double w_zero = 0;
  /// Gives each weight from its code, which is operand 0, and from further operands that broadcast to w.
  std::optional<Expr> widening;
  int operands = 0;
};

inline void describe(Fingerprint& print, const Decoding& decoding) {
  print.add(decoding.x_zero, decoding.w_zero, decoding.widening, decoding.operands);
}

}  // namespace tilesim::kernels
