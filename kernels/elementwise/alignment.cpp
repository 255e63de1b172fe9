#include "kernels/elementwise/alignment.hpp"

#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

/// Moving an element costs about as much as working on it, so an uneven frame is kept. But results inherit
/// it, and would pile up on its tiles; so not if its cells are this many times an even share, and large.
constexpr Index kMostImbalance = 4;
constexpr Index kSmallCellVectors = 256;

bool is_balanced(const Grid& grid, const TensorType& type, const tiles::TileSpec& tile) {
  const Index share = ceil_div(type.shape.product(), tile.count);
  return grid.largest_cell() <=
         std::max(kMostImbalance * share, kSmallCellVectors * vector_lanes(tile, type.dtype));
}

}  // namespace

Dims common_shape(const Types& types) {
  Dims shape;
  for (const TensorType& type : types) shape = broadcast_shapes(shape, type.shape);
  return shape;
}

Types types_of(const Values& values) {
  Types types;
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

Types types_of(const Tensors& tensors) { return tensors.front().graph->types(ids_of(tensors)); }

std::vector<Expr> formulas_of(const MapResults& results) {
  std::vector<Expr> formulas;
  for (const MapResult& result : results) formulas.push_back(result.formula);
  return formulas;
}

Values select_operands(const Values& inputs, const Dims& shape, std::vector<Expr>& formulas) {
  const Formulas compiled(formulas);
  Values operands;
  std::vector<Expr> replacements;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].pieces().empty() || !compiled.reads(i)) {
      replacements.emplace_back(inputs[i].fill());
    } else {
      replacements.push_back(Expr::operand(static_cast<int>(operands.size())));
      operands.push_back(inputs[i].broadcast(shape));
    }
  }
  for (Expr& formula : formulas) formula = substitute(formula, replacements);
  return operands;
}

std::optional<memory::View> enter_view(const Frame& frame, const memory::View& view) {
  return view.transposed(frame.order).reshaped(frame.mapping.shape());
}

Frame choose_frame(ProgramBuilder& builder, const TensorType& type, const Values& operands,
                   const std::vector<memory::View>& views) {
  const auto admits_all = [&](const Frame& frame) {
    return std::all_of(operands.begin(), operands.end(),
                       [&](const Value& operand) { return frame.enter(operand).has_value(); }) &&
           std::all_of(views.begin(), views.end(),
                       [&](const memory::View& view) { return enter_view(frame, view).has_value(); });
  };
  std::optional<Frame> best;
  std::pair<int, Index> best_rank;  // The widest operand stays; among equals, the most evenly spread.
  for (const Value& operand : operands) {
    const std::optional<Frame> frame = builder.frame_of(operand);
    if (!frame || !is_balanced(frame->mapping.grid, type, builder.target().tiles)) continue;
    const std::pair rank{-bits_of(operand.dtype()), frame->mapping.grid.largest_cell()};
    if ((!best || rank < best_rank) && admits_all(*frame)) {
      best = frame;
      best_rank = rank;
    }
  }
  return best ? *best : Frame{builder.spread(type), type.shape, Dims::iota(type.shape.size())};
}

std::vector<VariableId> gather_in_frame(ProgramBuilder& builder, const Frame& frame, const Values& operands) {
  std::vector<Need> needs;
  for (const Value& operand : operands) {
    const std::optional<Value> entered = frame.enter(operand);
    Need need{entered ? *entered : builder.reshape(operand.transposed(frame.order), frame.mapping.shape()),
              frame.mapping};
    for (int axis = 0; axis < need.value.shape().size(); ++axis) {
      if (need.value.shape()[axis] == 1 || !need.value.is_broadcast(axis)) continue;
      need.value = need.value.sliced(axis, 0, 1);
      need.mapping.grid = need.mapping.grid.broadcast_along(axis);
    }
    needs.push_back(std::move(need));
  }
  return builder.gather(needs);
}

}  // namespace tilesim::kernels
