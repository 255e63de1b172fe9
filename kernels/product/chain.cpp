#include "kernels/product/chain.hpp"

#include "graph/outline.hpp"
#include "kernels/product/estimate.hpp"

namespace tilesim::kernels {
namespace {

using ChainPlans = std::vector<ProductPlan>;

Geometry geometry_of(const ProductChain& chain, const ProductChain::Link& link) {
  Geometry geometry = Geometry::of({chain.x_type, {chain.rows, 1, 1, chain.groups, link.depth}},
                                   {link.w_type, {1, 1, link.depth, chain.groups, link.columns}}, {});
  geometry.is_batch = true;
  return geometry;
}

/// Adds what the scores on the fullest tile cost between the products.
Variant with_scores(Variant variant, const ProductChain& chain, Index scores, const tiles::TileSpec& tile) {
  const Index vectors = ceil_div(scores, vector_lanes(tile, DType::Float32) * tile.vector.workers);
  variant.cycles += slot_cycles(tile, static_cast<double>(vectors) * chain.score_slots);
  variant.temporary_bytes += scores * chain.score_bytes;
  return variant;
}

Variant keeping_rows(const ProductChain& chain, Index group_parts, Index row_parts,
                     const Planning& planning) {
  const tiles::Target& target = planning.target;
  const Index groups = ceil_div(chain.groups, group_parts);
  const Index rows = ceil_div(chain.rows, row_parts);
  Variant variant{0, 0,
                  fmt::format("rows stay on their tiles: groups / {}, rows / {}", group_parts, row_parts)};
  ChainPlans plans;
  for (const ProductChain::Link& link : chain.links) {
    const Geometry geometry = geometry_of(chain, link);
    const Loops share{rows, 1, 1, groups, link.columns, 1, 1, link.depth};
    std::optional<ProductEstimate> best;
    plans.emplace_back();
    for (const Method& method : methods_for(geometry, target.tiles, planning.options.partials)) {
      const ProductPlan plan{method, {row_parts, 1, 1, group_parts, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 1}};
      const ProductEstimate estimate = estimate_product(geometry, plan, share, target);
      if (best && best->cycles <= estimate.cycles) continue;
      best = estimate;
      plans.back() = plan;
      plans.back().pairs_share_x = false;
    }
    const Bytes in_place = link.reads_scores ? bytes_of(chain.x_type, groups * rows * link.depth) : 0;
    variant.cycles += best->cycles;
    if (target.tiles.count > 1) variant.cycles -= cycles_at(in_place, target.fabric.bytes_per_cycle);
    variant.temporary_bytes = std::max(variant.temporary_bytes, best->temporary_bytes - in_place);
  }
  variant.plan = std::make_shared<ChainPlans>(std::move(plans));
  return with_scores(std::move(variant), chain, groups * rows * chain.links.front().columns, target.tiles);
}

Variant keeping_rows(const ProductChain& chain, const Planning& planning) {
  const auto fewest_parts = [](Index extent, Index most) { return ceil_div(extent, ceil_div(extent, most)); };
  const Index tiles = planning.target.tiles.count;
  std::optional<Variant> best;
  for (Index groups = 1; groups <= std::min(chain.groups, tiles); ++groups) {
    if (fewest_parts(chain.groups, groups) != groups) continue;
    Variant variant = keeping_rows(chain, groups, fewest_parts(chain.rows, tiles / groups), planning);
    if (!best || variant.cycles < best->cycles) best = std::move(variant);
  }
  return *best;
}

Variant split_freely(const ProductChain& chain, const Planning& planning) {
  // Assumed: a maximum and a sum along rows each gather their partial results and send the total back.
  constexpr Cycles kExchangesAlongRows = 4;
  const tiles::Target& target = planning.target;
  Variant variant{kExchangesAlongRows * (target.fabric.sync_latency + target.fabric.latency)};
  ChainPlans plans;
  for (const ProductChain::Link& link : chain.links) {
    const Variant fastest = plan_product(geometry_of(chain, link), target, planning.options, true).front();
    variant.cycles += fastest.cycles;
    variant.temporary_bytes = std::max(variant.temporary_bytes, fastest.temporary_bytes);
    if (plans.empty()) variant.description = fastest.description;
    plans.push_back(product_plan(fastest));
  }
  const Index scores = ceil_div(chain.groups * chain.rows * chain.links.front().columns,
                                pixels_of(plans.front().parts) * weights_of(plans.front().parts));
  variant.plan = std::make_shared<ChainPlans>(std::move(plans));
  return with_scores(std::move(variant), chain, scores, target.tiles);
}

/// [groups, rows, columns] in the shape of Geometry's x and y.
Value rows_first(const Value& value) {
  const Dims& shape = value.shape();
  return *value.transposed({1, 0, 2}).reshaped({shape[1], 1, 1, shape[0], shape[2]});
}

}  // namespace

std::vector<Variant> plan_chain(const ProductChain& chain, const Planning& planning) {
  std::vector<Variant> variants{keeping_rows(chain, planning)};
  if (planning.target.tiles.count == 1) return variants;
  variants.push_back(split_freely(chain, planning));
  std::ranges::stable_sort(variants, {}, &Variant::cycles);
  if (variants[1].temporary_bytes >= variants[0].temporary_bytes) variants.pop_back();
  return variants;
}

ChainLowering::ChainLowering(const Lowering& lowering)
    : builder_(lowering.builder),
      plans_(*static_cast<const ChainPlans*>(lowering.variant->plan.get())),
      first_tile_(builder_.next_tile()) {}

Value ChainLowering::product(int link, const Value& x, const Value& w, DType dtype, const Expr& formula,
                             const FurtherOperands& operands) {
  const Dims shape = x.shape().with(2, w.shape()[2]);
  Epilogue epilogue;
  if (formula.node().fn != Fn::Operand) epilogue.formula = formula;
  for (const Value& operand : operands.values())
    epilogue.operands.push_back(rows_first(operand.broadcast(shape)));
  const Value kernel = *w.transposed({1, 0, 2}).reshaped({1, 1, w.shape()[1], shape[0], shape[2]});
  builder_.next_tile() = first_tile_;
  const Value y = outlined(builder_, [&] {
    return lower_product(builder_, rows_first(x), kernel, {}, plans_[link], epilogue, dtype);
  });
  return y.reshaped({shape[1], shape[0], shape[2]})->transposed({1, 0, 2});
}

Value ChainLowering::weighted_sum(int link, const RunningSoftmax& softmax, const Value& w,
                                  const Value* earlier) {
  FurtherOperands operands;
  Expr sum = Expr::operand(0);
  if (earlier != nullptr) {
    const Expr before = operands(*earlier);
    sum = sum + before * operands(*softmax.rescale);
  }
  const bool finishes = softmax.statistics.empty();
  if (finishes) sum = sum * operands(softmax.inverse_sum);
  return product(link, softmax.weights, w, finishes ? softmax.weights.dtype() : DType::Float32, sum,
                 operands);
}

}  // namespace tilesim::kernels
