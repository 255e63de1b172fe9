#include "kernels/reduce/reduce.hpp"

#include "graph/layer.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

std::string reduction_name(Reduction reduction) {
  constexpr std::array kNames{"reduce_sum",  "reduce_mean", "reduce_max", "reduce_min",
                              "reduce_prod", "reduce_any",  "reduce_all"};
  return kNames[static_cast<std::size_t>(reduction)];
}

Dims without_axes(Dims shape, const Dims& axes) {
  for (int i = axes.size() - 1; i >= 0; --i) shape = shape.erased(axes[i]);
  return shape;
}

class Reduce : public Op {
 public:
  explicit Reduce(const PlainReduction& plain) : plain_(plain) {}

  const PlainReduction& plain() const { return plain_; }
  std::string name() const override { return reduction_name(plain_.reduction); }

  Types infer(const Types& inputs) const override {
    return {{is_logical() ? DType::Bool : inputs[0].dtype, reduced_shape(inputs[0].shape, plain_.axes)}};
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return inputs[0].shape.product();
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    const Expr x = Expr::operand(0);
    const DType dtype = infer({inputs[0].type()})[0].dtype;
    const Expr term = dtype == inputs[0].dtype() ? x : call(Fn::NotEqual, x, 0);
    return reduce_fused(name(), inputs, {plain_.reduction, plain_.axes, {term}, {{x, dtype}}});
  }

  Tensors gradient(const Backward& backward) const override {
    const Tensor x = backward.inputs[0];
    const Tensor dy = backward.output_gradients[0];
    switch (plain_.reduction) {
      case Reduction::Sum: {
        // A sum that stands in for a loss gives the layer before it real data, as a real loss would.
        const Tensor spread = broadcast_to(dy, x.shape());
        return {dy.shape().product() == 1 ? map(name() + "_gradient", {spread}, Expr::operand(0)) : spread};
      }
      case Reduction::Mean: {
        const double share = 1 / static_cast<double>(x.shape().picked(plain_.axes).product());
        return {broadcast_to(map(name() + "_gradient", {dy}, Expr::operand(0) * share), x.shape())};
      }
      case Reduction::Max:
      case Reduction::Min: return {extreme_gradient(x, backward.outputs[0], dy)};
      case Reduction::Product: return {product_gradient(x, dy)};
      default: return {Tensor{}};
    }
  }

 private:
  bool is_logical() const { return plain_.reduction == Reduction::Any || plain_.reduction == Reduction::All; }

  Tensor statistic(Reduction reduction, const Tensors& inputs, const Expr& term) const {
    return reduce_fused(name() + "_gradient", inputs,
                        {reduction, plain_.axes, {term}, {{Expr::operand(0)}}})[0];
  }

  /// Equal extremes share the gradient.
  Tensor extreme_gradient(Tensor x, Tensor y, Tensor dy) const {
    const Expr is_extreme = call(Fn::Equal, Expr::operand(0), Expr::operand(1));
    const Tensor ties = statistic(Reduction::Sum, {x, y}, is_extreme);
    return map(name() + "_gradient", {x, y, dy, ties}, is_extreme * Expr::operand(2) / Expr::operand(3));
  }

  /// The product of the other elements, without dividing by zero.
  Tensor product_gradient(Tensor x, Tensor dy) const {
    const Expr is_zero = call(Fn::Equal, Expr::operand(0), 0);
    const Expr factor = select(is_zero, 1, Expr::operand(0));
    const Tensor zeros = statistic(Reduction::Sum, {x}, is_zero);
    const Tensor rest = statistic(Reduction::Product, {x}, factor);
    const Expr others_nonzero = call(Fn::Equal, Expr::operand(2), is_zero);
    return map(name() + "_gradient", {x, dy, zeros, rest},
               select(others_nonzero, Expr::operand(1) * Expr::operand(3) / factor, 0));
  }

  PlainReduction plain_;
};

/// Finds the extreme, then the first or last position that holds it.
Tensor position_of(Reduction extreme, Tensor x, Index given_axis, bool keep_dims, bool last) {
  const int axis = normalize_axis(given_axis, x.rank());
  const Index extent = x.shape()[axis];
  if (extent == 0) refuse("axis {} of {} has no element to choose", axis, to_string(x.type()));
  const Tensor positions = reshape(iota(*x.graph, extent), Dims::filled(x.rank(), 1).with(axis, extent));
  const Expr value = Expr::operand(0);
  const Expr is_extreme = call(Fn::Or, call(Fn::Equal, value, Expr::operand(1)), call(Fn::IsNan, value));
  const Expr candidate = select(is_extreme, Expr::operand(2), last ? -1 : static_cast<double>(extent));
  const Tensor found = reduce_fused(
      extreme == Reduction::Max ? "argmax" : "argmin", {x, reduce(extreme, x, {axis}, true), positions},
      {last ? Reduction::Max : Reduction::Min, {axis}, {candidate}, {{value, DType::Int32}}})[0];
  return keep_dims ? found : squeeze(found, axis);
}

const bool kReduceLayers = [] {
  for (int number = 0; number <= static_cast<int>(Reduction::All); ++number) {
    const auto reduction = static_cast<Reduction>(number);
    RegisterLayer({
        .name = reduction_name(reduction),
        .summary = "Reduces along some axes.",
        .parameters = {{"axis", "none", "one axis or a list; default: all"},
                       {"keepdims", "false", "keep the axes, with extent 1"}},
        .build =
            [reduction](const LayerCall& layer) {
              const Dims axes = layer.has("axis") ? layer.integers("axis") : Dims::iota(layer.input().rank());
              return Tensors{reduce(reduction, layer.input(), axes, layer.flag("keepdims"))};
            },
    });
  }
  for (const Reduction extreme : {Reduction::Max, Reduction::Min}) {
    RegisterLayer({
        .name = extreme == Reduction::Max ? "argmax" : "argmin",
        .summary = "The position of the first extreme element along an axis.",
        .parameters = {{"axis", "-1", "the axis"}, {"keepdims", "false", "keep the axis, with extent 1"}},
        .build =
            [extreme](const LayerCall& layer) {
              return Tensors{
                  position_of(extreme, layer.input(), layer.integer("axis"), layer.flag("keepdims"), false)};
            },
    });
  }
  return true;
}();

}  // namespace

Tensor reduce(Reduction reduction, Tensor x, const Dims& axes, bool keep_dims) {
  if (axes.empty()) return x;
  const Dims ordered = normalize_axes(axes, x.rank());
  const Tensor result = emit<Reduce>({x}, PlainReduction{reduction, ordered});
  return keep_dims ? result : reshape(result, without_axes(x.shape(), ordered));
}

Tensor sum_to_shape(Tensor x, const Dims& shape) {
  if (x.shape() == shape) return x;
  return reshape(reduce(Reduction::Sum, x, broadcast_axes(shape, x.shape()), true), shape);
}

Tensor argmax(Tensor x, Index axis, bool keep_dims, bool last) {
  return position_of(Reduction::Max, x, axis, keep_dims, last);
}

Tensor argmin(Tensor x, Index axis, bool keep_dims, bool last) {
  return position_of(Reduction::Min, x, axis, keep_dims, last);
}

const PlainReduction* plain_reduction(const Op& op) {
  const auto* found = dynamic_cast<const Reduce*>(&op);
  return found != nullptr ? &found->plain() : nullptr;
}

Dims normalize_axes(const Dims& axes, int rank) {
  Dims ordered;
  for (const Index given : axes) {
    const int axis = normalize_axis(given, rank);
    if (ordered.contains(axis)) refuse("the axes {} name axis {} twice", to_string(axes), axis);
    ordered =
        ordered.inserted(std::lower_bound(ordered.begin(), ordered.end(), axis) - ordered.begin(), axis);
  }
  return ordered;
}

Dims reduced_shape(Dims shape, const Dims& axes) {
  for (const Index axis : axes) shape[axis] = 1;
  return shape;
}

Dims broadcast_axes(const Dims& shape, const Dims& wider) {
  const int added = wider.size() - shape.size();
  Dims axes;
  for (int axis = 0; axis < wider.size(); ++axis) {
    if (wider[axis] != (axis < added ? 1 : shape[axis - added])) axes.push_back(axis);
  }
  return axes;
}

}  // namespace tilesim::kernels
