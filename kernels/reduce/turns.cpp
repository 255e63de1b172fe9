#include "kernels/reduce/turns.hpp"

#include "kernels/elementwise/alignment.hpp"
#include "kernels/reduce/codelet.hpp"

namespace tilesim::kernels {
namespace {

constexpr int kMostReductionTurns = 4096;

/// Each "tile" of this grid is one turn.
Grid cut_into_turns(const Dims& shape, const Dims& axes, int turns) {
  memory::Spread spread;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!axes.contains(axis)) spread.whole_axes.push_back(axis);
  }
  return memory::spread_evenly(shape, turns, spread);
}

}  // namespace

std::vector<Variant> plan_turns(const Planning& planning, const Dims& axes) {
  if (planning.options.placement.value_or(Placement::Tcm) == Placement::Tcm) return {};
  Bytes bytes = 0;
  for (const TensorType& input : planning.inputs)
    bytes += ceil_div(input.bytes(), planning.target.tiles.count);
  const Index reduced = common_shape(planning.inputs).picked(axes).product();
  std::vector<Variant> variants{{0, bytes}};
  for (int turns = 2; turns <= std::min<Index>(reduced, kMostReductionTurns); turns *= 2) {
    variants.push_back({turns, ceil_div(bytes, turns), {}, std::make_shared<int>(turns)});
  }
  return variants;
}

Values lower_in_turns(const Lowering& lowering, const std::string& name, const FusedReduction& fused) {
  const Dims shape = common_shape(types_of(lowering.inputs));
  const Grid turns =
      cut_into_turns(shape, fused.axes, *static_cast<const int*>(lowering.variant->plan.get()));
  const DType partial_type = is_float(fused.results[0].dtype) ? DType::Float32 : fused.results[0].dtype;
  const bool is_mean = fused.reduction == Reduction::Mean;
  const int terms = static_cast<int>(fused.terms.size());
  FusedReduction partial{is_mean ? Reduction::Sum : fused.reduction, fused.axes, fused.terms};
  MapResults combined;
  std::vector<Expr> totals;
  for (int term = 0; term < terms; ++term) {
    const Expr own = Expr::operand(term);
    partial.results.push_back({own, partial_type});
    combined.push_back(
        {call(combiner_of(partial.reduction), own, Expr::operand(terms + term)), partial_type});
    totals.push_back(is_mean ? own / static_cast<double>(shape.picked(fused.axes).product()) : own);
  }

  Values running;
  for (int turn = 0; turn < turns.span(); ++turn) {
    Values parts;
    for (const Value& input : lowering.inputs)
      parts.push_back(input.broadcast(shape).sliced(turns.box_of_cell(turn)));
    const Values reduced = lower_reduce(lowering.builder, name, parts, partial);
    running.insert(running.end(), reduced.begin(), reduced.end());
    if (turn > 0) running = lower_map(lowering.builder, name, running, combined);
  }
  MapResults results = fused.results;
  for (MapResult& result : results) result.formula = substitute(result.formula, totals);
  return lower_map(lowering.builder, name, running, results);
}

}  // namespace tilesim::kernels
