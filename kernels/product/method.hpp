#pragma once

#include <string_view>
#include <vector>

#include "kernels/product/geometry.hpp"
#include "tiles/target.hpp"

namespace tilesim::kernels {

/// The type in which products of this type are summed exactly, if there is one; else float32.
DType exact_sums(DType input);

/// How one tile works through its share of a product.
struct Method {
  enum class Unit { Matrix, Grouped, Vector };
  Unit unit = Unit::Vector;
  tiles::MatrixMode mode;   ///< Of the matrix unit. The other units use only its types.
  bool unfolds = false;     ///< Copies each pixel's patch out as a row, which makes the taps into channels.
  bool swaps = false;       ///< The unit holds blocks of x, and the filters stream through it.
  bool packs_held = false;  ///< First rearranges the operand that the unit holds.

  std::string_view name() const;
};

/// The methods that are worth trying for this product on this tile.
std::vector<Method> methods_for(const Geometry& geometry, const tiles::TileSpec& tile, DType partials);

/// The cycles of one vertex over these loops.
Cycles method_cycles(const Method& method, const Loops& share, const tiles::TileSpec& tile);

/// The cycles of the vertex that adds up `parts` partial sums for each of `elements` outputs, before it
/// finishes them. Sums that only need narrowing to the result's type take the same pass.
Cycles summing_cycles(Index elements, Index parts, DType partials, DType result, const tiles::TileSpec& tile);

}  // namespace tilesim::kernels
