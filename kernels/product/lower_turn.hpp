#pragma once

#include "kernels/product/lower_product.hpp"

namespace tilesim::kernels {

struct Operands {
  Value x;
  Value w;
  Window window;
  Decoding decoding;
  Values widening;  ///< Its operands, each of w's shape.
};

/// One split of a product over the tiles. Every turn of a product starts on the same tile, which `first_tile`
/// remembers.
Value lower_turn(ProgramBuilder& builder, const Operands& operands, const ProductPlan& plan,
                 const Epilogue& epilogue, DType result_type, std::optional<int>& first_tile);

}  // namespace tilesim::kernels
