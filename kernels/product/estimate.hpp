#pragma once

#include "kernels/product/planner.hpp"

namespace tilesim::kernels {

struct ProductEstimate {
  Cycles cycles = 0;
  Bytes temporary_bytes = 0;
  bool pairs_share_x = true;
};

/// What the planner expects of a plan, from the busiest tile's `share` of one turn, without building any
/// step. It assumes that no operand is in place; the report's cycles come from the steps themselves.
ProductEstimate estimate_product(const Geometry& geometry, const ProductPlan& plan, const Loops& share,
                                 const tiles::Target& target);

}  // namespace tilesim::kernels
