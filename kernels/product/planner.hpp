#pragma once

#include "graph/op.hpp"
#include "kernels/product/method.hpp"

namespace tilesim::kernels {

/// How a product is split over tiles and over time.
struct ProductPlan {
  Method method;
  Loops
      parts{};  ///< Over tiles, within one turn. Split sums leave partial results that a second step adds up.
  Loops grains{};  ///< Each loop is cut at multiples of this.
  int serial_loop = kBatch;
  Index turns = 1;
  bool pairs_share_x = true;  ///< Neighbouring tiles take different filters; otherwise different pixels.
};

/// Many partial sums are added up in two stages, so that a tile hears from about the square root of their
/// number. This is how many the first stage takes together: a divisor of `parts`, or 1 for a single stage.
Index first_stage_run(Index parts);

/// The best trade-offs of cycles against temporary memory. Each variant's plan is a ProductPlan.
std::vector<Variant> plan_product(const Geometry& geometry, const tiles::Target& target,
                                  const PlanOptions& options, bool fastest_only);

inline const ProductPlan& product_plan(const Variant& variant) {
  return *static_cast<const ProductPlan*>(variant.plan.get());
}

}  // namespace tilesim::kernels
