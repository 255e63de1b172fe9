#include "kernels/product/lower_turn.hpp"

#include "kernels/product/codelets.hpp"
#include "kernels/product/staging.hpp"

namespace tilesim::kernels {
namespace {

using memory::AxisCuts;
using memory::Cut;

/// The tiles' shares of one turn, as grids of the operands.
class Shares {
 public:
  Shares(const Geometry& geometry, const ProductPlan& plan) : geometry_(geometry) {
    std::array order{kFilters, kColumns, kRows, kBatch, kChannels, kKernelColumns, kKernelRows, kGroups};
    if (!plan.pairs_share_x) std::rotate(order.begin(), order.begin() + 1, order.begin() + 4);
    int stride = 1;
    for (const int loop : order) {
      cuts_[loop] = memory::cut_evenly(geometry.loops[loop], plan.parts[loop], stride, plan.grains[loop]);
      stride *= static_cast<int>(cuts_[loop].size());
    }
  }

  Grid x() const {
    return {geometry_.x_shape(),
            {cuts_[kBatch], with_halos(0), with_halos(1), cuts_[kGroups], cuts_[kChannels]},
            tiles_along({kFilters})};
  }

  Grid w(const Dims& shape) const {
    return {shape,
            {cuts_[kKernelRows], cuts_[kKernelColumns], cuts_[kChannels], cuts_[kGroups], cuts_[kFilters]},
            tiles_along({kBatch, kRows, kColumns})};
  }

  /// The tiles that share a sum each hold a copy.
  Grid y() const {
    return {geometry_.y_shape(),
            {cuts_.begin(), cuts_.begin() + kKernelRows},
            tiles_along({kKernelRows, kKernelColumns, kChannels})};
  }

 private:
  AxisCuts with_halos(int axis) const {
    const Slide& slide = geometry_.window[axis];
    AxisCuts cuts;
    for (const Cut& outputs : cuts_[kRows + axis]) {
      for (const Cut& taps : cuts_[kKernelRows + axis]) {
        const Index begin = slide.first_input(outputs.begin) + taps.begin * slide.dilation;
        cuts.push_back(
            {begin, begin + geometry_.reach(axis, outputs.size(), taps.size()), outputs.tile + taps.tile});
      }
    }
    return cuts;
  }

  std::vector<int> tiles_along(std::initializer_list<int> loops) const {
    std::vector<int> tiles{0};
    for (const int loop : loops) {
      std::vector<int> steps;
      for (const Cut& cut : cuts_[loop]) steps.push_back(cut.tile);
      tiles = memory::combine_offsets(tiles, steps);
    }
    return tiles;
  }

  const Geometry& geometry_;
  std::array<AxisCuts, kLoopCount> cuts_;
};

/// y's cells behind a new first axis, which has one element for each of these tile offsets.
Grid with_parts(const Grid& y, const std::vector<int>& offsets, std::vector<int> copies = {0}) {
  std::vector<AxisCuts> cuts = y.cuts();
  AxisCuts parts;
  for (const int tile : offsets) parts.push_back({std::ssize(parts), std::ssize(parts) + 1, tile});
  cuts.insert(cuts.begin(), parts);
  return {y.shape().inserted(0, std::ssize(parts)), std::move(cuts), std::move(copies)};
}

/// Sums runs of `run` neighbouring partial sums. Afterwards `y` has one copy for each run.
VariableId sum_runs(ProgramBuilder& builder, VariableId sums, Mapping& y, Index run) {
  const std::vector<int>& copies = y.grid.copies();
  std::vector<int> firsts;
  for (std::size_t copy = 0; copy < copies.size(); copy += run) firsts.push_back(copies[copy]);
  const Grid owners = with_parts(y.grid, firsts, {copies.begin(), copies.begin() + run}).ownership();
  const Value runs = builder.reshape(builder.value_of(sums), owners.shape().inserted(1, run))
                         .transposed({1, 0, 2, 3, 4, 5, 6});
  const std::vector<VariableId> parts =
      builder.gather({{runs, {owners.with_whole_axis(0, run), y.first_tile}}});
  const VariableId summed = builder.add_variable("partial sums", runs.dtype(), {owners, y.first_tile});
  builder.compute(finish_codelet(Expr::operand(0), runs.dtype()), parts, {summed});
  // Every run's cells are cut alike, so the first run's cuts serve for all.
  y.grid = Grid(y.shape(), {owners.cuts().begin() + 1, owners.cuts().end()}, firsts);
  return summed;
}

void add_broadcast_needs(const Values& operands, const Mapping& y, std::vector<Need>& needs) {
  for (const Value& operand : operands) {
    Need need{operand, y};
    for (int axis = 0; axis < y.shape().size(); ++axis) {
      if (y.shape()[axis] == 1 || !operand.is_broadcast(axis)) continue;
      need.value = need.value.sliced(axis, 0, 1);
      need.mapping.grid = need.mapping.grid.broadcast_along(axis);
    }
    needs.push_back(std::move(need));
  }
}

}  // namespace

Value lower_turn(ProgramBuilder& builder, const Operands& operands, const ProductPlan& plan,
                 const Epilogue& epilogue, DType result_type, std::optional<int>& first_tile) {
  const Geometry geometry = Geometry::of(operands.x.type(), operands.w.type(), operands.window);
  const Shares shares(geometry, plan);
  const Grid y_grid = shares.y();
  Mapping y = first_tile ? Mapping{y_grid, *first_tile} : builder.lay(y_grid);
  first_tile = y.first_tile;
  const tiles::MatrixUnitSpec& unit = builder.target().tiles.matrix;
  const bool packs = unit.packs_operands && plan.method.unit != Method::Unit::Vector;
  std::vector<Need> needs{{operands.x, {shares.x(), y.first_tile}, operands.decoding.x_zero, packs},
                          {operands.w, {shares.w(operands.w.shape()), y.first_tile}, 0, packs}};
  for (Need& need : needs) need = staged_if_scattered(builder, need);
  add_broadcast_needs(operands.widening, {shares.w(operands.w.shape()), y.first_tile}, needs);
  const DType partials = plan.method.mode.partials;

  if (y.grid.owns() && (unit.output_stage || (!epilogue.formula && partials == result_type))) {
    add_broadcast_needs(epilogue.operands, y, needs);
    const std::vector<VariableId> inputs = builder.gather(needs);
    const VariableId result = builder.add_variable("", result_type, y, Category::Activations);
    builder.compute(product_codelet(plan.method, operands.window, operands.decoding, epilogue.formula),
                    inputs, {result});
    return builder.value_of(result);
  }

  const std::vector<VariableId> inputs = builder.gather(needs);
  VariableId sums =
      builder.add_variable("partial sums", partials, {with_parts(y.grid, y.grid.copies()), y.first_tile});
  builder.compute(product_codelet(plan.method, operands.window, operands.decoding, std::nullopt), inputs,
                  {sums});
  if (const Index run = first_stage_run(std::ssize(y.grid.copies())); run > 1)
    sums = sum_runs(builder, sums, y, run);
  const Mapping owners{y.grid.ownership(), y.first_tile};
  needs = {
      {builder.value_of(sums), {owners.grid.with_whole_axis(0, std::ssize(y.grid.copies())), y.first_tile}}};
  add_broadcast_needs(epilogue.operands, owners, needs);
  const std::vector<VariableId> parts = builder.gather(needs);
  const VariableId result = builder.add_variable("", result_type, owners, Category::Activations);
  builder.compute(finish_codelet(epilogue.formula.value_or(Expr::operand(0)), partials), parts, {result});
  return builder.value_of(result);
}

}  // namespace tilesim::kernels
