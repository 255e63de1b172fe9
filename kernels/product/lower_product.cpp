// A product that is too large for the tiles at once runs in turns along one of its loops.
#include "kernels/product/lower_product.hpp"

#include "kernels/product/lower_turn.hpp"

namespace tilesim::kernels {
namespace {

using memory::AxisCuts;
using memory::Cut;

/// Which axis of x and of w each loop runs along; -1 for none.
constexpr std::array<int, kLoopCount> kAxisOfX{0, 1, 2, 3, -1, 1, 2, 4};
constexpr std::array<int, kLoopCount> kAxisOfW{-1, -1, -1, 3, 4, 0, 1, 2};

/// Fewer equal turns are not worth the copy of each one's result that a loop needs. Assumed.
constexpr Index kLeastTurnsLooped = 3;

Operands part_of(Operands operands, const Geometry& geometry, int loop, const Cut& cut) {
  if (kAxisOfW[loop] >= 0) {
    operands.w = operands.w.sliced(kAxisOfW[loop], cut.begin, cut.size());
    for (Value& operand : operands.widening) operand = operand.sliced(kAxisOfW[loop], cut.begin, cut.size());
  }
  const int axis = kAxisOfX[loop];
  if (axis != 1 && axis != 2) {
    if (axis >= 0) operands.x = operands.x.sliced(axis, cut.begin, cut.size());
    return operands;
  }
  Slide& slide = operands.window[axis - 1];
  Cut outputs = cut;
  if (is_summed(loop)) {
    outputs = {0, geometry.loops[axis]};
    slide.size = cut.size();
    slide.pad_before -= cut.begin * slide.dilation;
  }
  const Slide::Part part = slide.part(geometry.image[axis - 1], outputs.begin, outputs.size());
  operands.x = operands.x.sliced(axis, part.input_begin, part.input_extent);
  slide = part.slide;
  return operands;
}

/// The epilogue of a turn that adds to the sums of the turns before.
Epilogue carrying(const Value& earlier, Epilogue epilogue) {
  epilogue.formula = adding_operand(epilogue.formula, static_cast<int>(epilogue.operands.size()) + 1);
  epilogue.operands.push_back(earlier);
  return epilogue;
}

/// A mapping in which every tile has a part of each turn, if that leaves most tiles a share.
Mapping spread_along_others(ProgramBuilder& builder, const TensorType& type, int axis) {
  const Mapping along_others = builder.spread(type, {axis});
  return along_others.grid.span() * 2 > builder.target().tiles.count ? along_others : builder.spread(type);
}

/// Equal turns run as a loop that slices its operands, and so share their code.
class Turns {
 public:
  Turns(ProgramBuilder& builder, Operands whole, const ProductPlan& plan, Epilogue epilogue,
        DType result_type)
      : builder_(builder),
        whole_(std::move(whole)),
        geometry_(Geometry::of(whole_.x.type(), whole_.w.type(), whole_.window)),
        plan_(plan),
        epilogue_(std::move(epilogue)),
        result_type_(result_type),
        loop_(plan.serial_loop),
        cuts_(memory::cut_evenly(geometry_.loops[loop_], plan.turns, 0, plan.grains[loop_])) {
    each_sliced(whole_, epilogue_, [&](const Value& operand, int axis) {
      for (const Piece& piece : operand.pieces()) {
        may_loop_ = may_loop_ && piece.view.shape[axis] == operand.shape()[axis] &&
                    builder_.variable(piece.variable).space == memory::Space::Tcm;
      }
    });
  }

  /// Each turn adds to the sums of those before, and the last finishes them.
  Value sum() {
    const DType partials = plan_.method.mode.partials;
    std::optional<Value> sums;
    for (auto cut = cuts_.begin(); cut + 1 != cuts_.end();) {
      const Index count = sums ? turns_to_loop(cut, cuts_.end() - 1) : 1;
      const Epilogue own = sums ? carrying(*sums, {}) : Epilogue{};
      if (count == 1) {
        sums = lower(*cut, own, partials);
      } else {
        const int depth = builder_.begin_loop(count);
        builder_.write(lower(*cut, own, partials, depth), sums->sole_piece()->variable,
                       Dims::filled(sums->shape().size(), 0));
        builder_.end_loop();
      }
      cut += count;
    }
    return lower(cuts_.back(), sums ? carrying(*sums, epilogue_) : epilogue_, result_type_);
  }

  /// Each turn gives a part of the result.
  Value join() {
    if (turns_to_loop(cuts_.begin(), cuts_.end()) == 1) {
      Values parts;
      for (const Cut& cut : cuts_) parts.push_back(lower(cut, epilogue_, result_type_));
      return *Value::concatenate(parts, loop_);
    }
    const TensorType type{result_type_, geometry_.y_shape()};
    const VariableId result = builder_.add_variable(
        "", result_type_, spread_along_others(builder_, type, loop_), Category::Activations);
    const Dims zero = Dims::filled(type.shape.size(), 0);
    for (auto cut = cuts_.begin(); cut != cuts_.end();) {
      const Index count = turns_to_loop(cut, cuts_.end());
      const int depth = count > 1 ? builder_.begin_loop(count) : -1;
      std::optional<tiles::LoopShift> shift;
      if (count > 1) shift = {depth, 0, zero.with(loop_, cut->size())};
      builder_.write(lower(*cut, epilogue_, result_type_, depth), result, zero.with(loop_, cut->begin),
                     shift);
      if (count > 1) builder_.end_loop();
      cut += count;
    }
    return builder_.value_of(result);
  }

 private:
  /// Visits each operand that the turns cut, with the axis.
  void each_sliced(Operands& operands, Epilogue& epilogue,
                   const std::function<void(Value&, int)>& visit) const {
    if (kAxisOfX[loop_] >= 0) visit(operands.x, kAxisOfX[loop_]);
    if (kAxisOfW[loop_] >= 0) {
      visit(operands.w, kAxisOfW[loop_]);
      for (Value& operand : operands.widening) visit(operand, kAxisOfW[loop_]);
    }
    if (is_summed(loop_)) return;
    for (Value& operand : epilogue.operands) visit(operand, loop_);
  }

  Index turns_to_loop(AxisCuts::const_iterator first, AxisCuts::const_iterator end) const {
    const Index equal =
        std::find_if(first, end, [&](const Cut& cut) { return cut.size() != first->size(); }) - first;
    return may_loop_ && equal >= kLeastTurnsLooped ? equal : 1;
  }

  /// With the depth of a loop, the cut moves on by its own size at each turn of that.
  Value lower(const Cut& cut, Epilogue epilogue, DType type, int depth = -1) {
    Operands operands = part_of(whole_, geometry_, loop_, cut);
    if (!is_summed(loop_)) {
      for (Value& operand : epilogue.operands) operand = operand.sliced(loop_, cut.begin, cut.size());
    }
    if (depth >= 0) {
      each_sliced(operands, epilogue, [&](Value& operand, int axis) {
        std::vector<Piece> pieces = operand.pieces();
        for (Piece& piece : pieces) piece.shifts.push_back({depth, cut.size() * piece.view.strides[axis]});
        operand = {operand.type(), std::move(pieces), operand.fill()};
      });
    }
    return lower_turn(builder_, operands, plan_, epilogue, type, first_tile_);
  }

  ProgramBuilder& builder_;
  Operands whole_;
  Geometry geometry_;
  const ProductPlan& plan_;
  Epilogue epilogue_;
  DType result_type_;
  int loop_;
  AxisCuts cuts_;
  /// Turns along an image differ in their halos.
  bool may_loop_ = kAxisOfX[loop_] != 1 && kAxisOfX[loop_] != 2;
  std::optional<int> first_tile_;
};

}  // namespace

Expr adding_operand(const std::optional<Expr>& epilogue, int operand) {
  std::vector<Expr> operands{Expr::operand(0) + Expr::operand(operand)};
  for (int other = 1; other < operand; ++other) operands.push_back(Expr::operand(other));
  return substitute(epilogue.value_or(Expr::operand(0)), operands);
}

Value lower_product(ProgramBuilder& builder, const Value& x, const Value& w, const Window& window,
                    const ProductPlan& plan, const Epilogue& epilogue, DType result_type,
                    const Decoding& decoding, const Values& widening_operands) {
  const Operands whole{x, w, window, decoding, widening_operands};
  std::optional<int> first_tile;
  if (plan.turns == 1) return lower_turn(builder, whole, plan, epilogue, result_type, first_tile);

  const int loop = plan.serial_loop;
  for (const auto& [operand, axis] : {std::pair(&x, kAxisOfX[loop]), std::pair(&w, kAxisOfW[loop])}) {
    if (axis >= 0 && builder.is_unplaced(*operand))
      builder.place(*operand, spread_along_others(builder, operand->type(), axis));
  }
  Turns turns(builder, whole, plan, epilogue, result_type);
  return is_summed(loop) ? turns.sum() : turns.join();
}

}  // namespace tilesim::kernels
