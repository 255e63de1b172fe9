// GridSample, over any number of axes of space: one lookup for each corner.
#include "frontends/import/indexing.hpp"
#include "frontends/onnx/onnx.hpp"

namespace tilesim::frontends {
namespace {

enum class Outside { Zeros, Border, Reflection };

struct SampledAxis {
  double extent = 1;
  bool aligns_corners = false;
  Outside outside = Outside::Zeros;

  /// From [-1, 1].
  Expr position(const Expr& at) const {
    return aligns_corners ? (at + 1) * ((extent - 1) / 2) : ((at + 1) * extent - 1) * 0.5;
  }

  Expr folded(const Expr& at) const {
    const double low = aligns_corners ? 0 : -0.5;
    const double span = aligns_corners ? extent - 1 : extent;
    if (outside != Outside::Reflection || span == 0) return clamp(at, 0, extent - 1);
    return clamp(low + span - call(Fn::Abs, call(Fn::FloorMod, at - low, 2 * span) - span), 0, extent - 1);
  }
};

Expr cubic_weight(const Expr& distance, bool is_near) {
  constexpr double kA = -0.75;
  return is_near ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
                 : kA * (((distance - 5) * distance + 8) * distance - 4);
}

/// The id and the weight of one tap along one axis.
Tensors tap_along(Tensor coordinate, const SampledAxis& axis, Index taps, Index tap) {
  Expr at = axis.position(Expr::operand(0));
  if (taps < 4 && axis.outside != Outside::Zeros) at = axis.folded(at);
  const Expr id =
      taps == 1 ? call(Fn::Round, at) : call(Fn::Floor, at) + static_cast<double>(taps == 4 ? tap - 1 : tap);
  const Expr distance = call(Fn::Abs, at - id);
  Expr weight = taps == 1   ? 1
                : taps == 2 ? (tap == 0 ? 1 - (at - id) : at - id + 1)
                            : cubic_weight(distance, tap == 1 || tap == 2);
  if (axis.outside == Outside::Zeros) weight = select(call(Fn::Equal, axis.folded(id), id), weight, 0);
  return map("grid_sample", {coordinate}, {{axis.folded(id), DType::Int32}, {weight, coordinate.dtype()}});
}

Tensor grid_sample(NodeCall& node) {
  const Tensor x = node.channels_last(node.input(0));
  const Tensor grid = node.input(1);
  const int axes = x.rank() - 2;
  if (axes < 1 || axes > 3 || grid.rank() != x.rank() || grid.shape().back() != axes)
    refuse("cannot sample {} at the grid {}", to_string(node.input_shape(0)), to_string(grid.shape()));
  const Index taps =
      std::array{2, 2, 1, 4, 4}[node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
  const auto outside = static_cast<Outside>(node.choice("padding_mode", {"zeros", "border", "reflection"}));
  std::vector<std::vector<Tensors>> found(axes);
  for (int axis = 0; axis < axes; ++axis) {
    const SampledAxis sampled{static_cast<double>(x.shape()[axis + 1]), node.flag("align_corners"), outside};
    // The grid lists the innermost axis first.
    for (Index tap = 0; tap < taps; ++tap)
      found[axis].push_back(tap_along(slice(grid, -1, axes - 1 - axis, 1), sampled, taps, tap));
  }
  Tensor sum;
  Dims corner = Dims::filled(axes, 0);
  do {
    Tensors ids;
    Tensors operands(1);
    Expr term = Expr::operand(0);
    for (int axis = 0; axis < axes; ++axis) {
      ids.push_back(found[axis][corner[axis]][0]);
      operands.push_back(found[axis][corner[axis]][1]);
      term = term * Expr::operand(axis + 1);
    }
    operands[0] = gather_nd(x, concat(ids, -1), 1);
    const Tensor weighted = map("grid_sample", operands, term);
    sum = sum ? sum + weighted : weighted;
  } while (advance(corner, Dims::filled(axes, taps)));
  return node.channels_first(sum);
}

}  // namespace

void add_onnx_grid_sample(Dialect& ops) { ops.add("GridSample com.microsoft::GridSample", grid_sample); }

}  // namespace tilesim::frontends
