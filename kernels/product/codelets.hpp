#pragma once

#include <optional>

#include "kernels/product/decoding.hpp"
#include "kernels/product/method.hpp"
#include "tiles/codelet.hpp"

namespace tilesim::kernels {

/// One tile's share of a product. Its inputs are cells of x and w, as in Geometry, and then the widening's
/// and the epilogue's other operands; its output holds the matching cell of y, perhaps behind an axis of
/// partial sums.
tiles::CodeletPtr product_codelet(const Method& method, const Window& window, const Decoding& decoding,
                                  const std::optional<Expr>& epilogue);

/// Adds up partial sums along their first axis, and applies the epilogue, whose operand 0 is the sum and
/// whose others are the inputs that follow.
tiles::CodeletPtr finish_codelet(const Expr& epilogue, DType partials);

}  // namespace tilesim::kernels
