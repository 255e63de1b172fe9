// Element-wise ops, reductions and matrix products.
#include "frontends/import/arithmetic.hpp"
#include "frontends/tensorflow/tensorflow.hpp"
#include "kernels/product/product.hpp"

namespace tilesim::frontends {
namespace {

const Expr kFirst = Expr::operand(0);
const Expr kSecond = Expr::operand(1);

Tensor of_one(NodeCall& node, const Expr& formula) { return elementwise(node, {node.input(0)}, formula); }
Tensor of_two(NodeCall& node, const Expr& formula) {
  return elementwise(node, {node.input(0), node.input(1)}, formula);
}

template <Fn fn>
Tensor comparison(NodeCall& node) {
  node.skip("incompatible_shape_error");  // Shapes that do not broadcast are refused either way.
  return function_of_inputs<fn>(node);
}

/// A vector of conditions chooses between rows.
Tensor select_rows(NodeCall& node) {
  Tensors inputs{node.input(0), node.input(1), node.input(2)};
  if (inputs[0].rank() == 1 && inputs[1].rank() > 1)
    inputs[0] = reshape(inputs[0], inputs[0].shape().joined(Dims::filled(inputs[1].rank() - 1, 1)));
  return elementwise(node, Fn::Select, inputs);
}

Tensor cast_input(NodeCall& node) {
  const std::optional<ElementType>& type = node.attribute("DstT").type;
  if (!type) node.reject("DstT");
  if (node.flag("Truncate")) node.reject("Truncate");
  return converted(node, node.input(0), node.simulated(type->dtype()));
}

/// Rounds to the levels between a minimum and a maximum, which move so that 0 is a level. The gradient passes
/// straight through, within that range.
Tensor fake_quantisation(NodeCall& node) {
  const Index bits = node.integer("num_bits", 8);
  if (bits < 2 || bits > 16) node.reject("num_bits");
  const double lowest = node.flag("narrow_range") ? 1 : 0;
  const auto highest = static_cast<double>((1 << bits) - 1);
  const bool has_inputs = node.node().op != "FakeQuantWithMinMaxArgs";
  const auto bound = [&](int position, const std::string& key, double usual) {
    return has_inputs ? stop_gradient(node.statistic(position))
                      : node.graph().scalar(node.number(key, usual), DType::Float32);
  };
  const Expr step = (kSecond - kFirst) / (highest - lowest);
  const Expr zero = call(Fn::Floor, clamp(lowest - kFirst / step, lowest, highest) + 0.5);
  const Expr is_empty = call(Fn::Equal, step, 0);
  const Tensors levels = map("fake_quant_levels", {bound(1, "min", -6), bound(2, "max", 6)},
                             {{select(is_empty, 0, (lowest - zero) * step)},
                              {select(is_empty, 0, (highest - zero) * step)},
                              {select(is_empty, 1, step)}});
  const Expr held = clamp(kFirst, kSecond, Expr::operand(2));
  const Expr size = Expr::operand(3);
  const Expr steps = (held - kSecond) / size;
  const Tensor clamped = map("fake_quant", {node.input(0), levels[0], levels[1]}, held);
  const Tensor error = map("fake_quant", {stop_gradient(node.input(0)), levels[0], levels[1], levels[2]},
                           call(Fn::Floor, steps + 0.5) * size + kSecond - held);
  return clamped + error;
}

template <Reduction kind>
Tensor reduce_along_input(NodeCall& node) {
  return reduction(node, kind, node.input(0), node.known_dims(1), node.flag("keep_dims"));
}

void add_tensorflow_elementwise(Dialect& ops) {
  using enum Fn;
  add_common_functions(ops);
  ops.add("Inv", function_of_inputs<Reciprocal>);
  ops.add("Rint", function_of_inputs<Round>);
  ops.add("Rsqrt", function_of_inputs<Rsqrt>);
  ops.add("Expm1", function_of_inputs<Expm1>);
  ops.add("Log1p", function_of_inputs<Log1p>);
  ops.add("IsNan", function_of_inputs<IsNan>);
  ops.add("IsInf", function_of_inputs<IsInf>);
  ops.add("Add AddV2", function_of_inputs<Add>);
  ops.add("Sub", function_of_inputs<Sub>);
  ops.add("Mul", function_of_inputs<Mul>);
  ops.add("Div RealDiv", function_of_inputs<Div>);
  ops.add("Pow", function_of_inputs<Pow>);
  ops.add("Minimum", function_of_inputs<Min>);
  ops.add("Maximum", function_of_inputs<Max>);
  ops.add("FloorMod", function_of_inputs<FloorMod>);
  ops.add("Mod TruncateMod", function_of_inputs<TruncMod>);
  ops.add("Equal", comparison<Equal>);
  ops.add("NotEqual", comparison<NotEqual>);
  ops.add("Less", function_of_inputs<Less>);
  ops.add("LessEqual", function_of_inputs<LessEqual>);
  ops.add("Greater", function_of_inputs<Greater>);
  ops.add("GreaterEqual", function_of_inputs<GreaterEqual>);
  ops.add("LogicalNot", function_of_inputs<Not>);
  ops.add("LogicalAnd", function_of_inputs<And>);
  ops.add("LogicalOr", function_of_inputs<Or>);
  ops.add("SelectV2", function_of_inputs<Select>);
  ops.add("Select", select_rows);
  ops.add("Cast", cast_input);
  ops.add("AddN", [](NodeCall& node) { return combine_inputs(node, Add); });
  ops.add("Square", [](NodeCall& node) { return of_one(node, kFirst * kFirst); });
  ops.add("Erfc", function_of_inputs<Erfc>);
  ops.add("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
          fake_quantisation);
  ops.add("SquaredDifference", [](NodeCall& node) {
    const Expr difference = kFirst - kSecond;
    return of_two(node, difference * difference);
  });
  ops.add("FloorDiv", [](NodeCall& node) { return of_two(node, call(Floor, kFirst / kSecond)); });
  ops.add("TruncateDiv", [](NodeCall& node) { return of_two(node, call(Trunc, kFirst / kSecond)); });
  ops.add("DivNoNan", [](NodeCall& node) {
    const Expr by_zero = call(Equal, kSecond, 0);
    return of_two(node, select(by_zero, 0, kFirst / select(by_zero, 1, kSecond)));
  });
  ops.add("MulNoNan",
          [](NodeCall& node) { return of_two(node, select(call(Equal, kSecond, 0), 0, kFirst * kSecond)); });
  ops.add("ClipByValue", [](NodeCall& node) {
    return elementwise(node, {node.input(0), node.input(1), node.input(2)},
                       clamp(kFirst, kSecond, Expr::operand(2)));
  });
  ops.add("Relu6 Elu Selu Softsign",
          [](NodeCall& node) { return activation(node, node.input(0), node.node().op); });
  ops.add("LeakyRelu", [](NodeCall& node) {
    return of_one(node, where_positive(kFirst, kFirst * node.number("alpha", 0.2)));
  });
}

}  // namespace

void add_tensorflow_math(Dialect& ops) {
  using enum Reduction;
  add_tensorflow_elementwise(ops);
  ops.add("Sum", reduce_along_input<Sum>);
  ops.add("Mean", reduce_along_input<Mean>);
  ops.add("Max", reduce_along_input<Max>);
  ops.add("Min", reduce_along_input<Min>);
  ops.add("Prod", reduce_along_input<Product>);
  ops.add("Any", reduce_along_input<Any>);
  ops.add("All", reduce_along_input<All>);
  ops.add("ArgMax", [](NodeCall& node) { return argmax(node.input(0), node.known_integer(1)); });
  ops.add("ArgMin", [](NodeCall& node) { return argmin(node.input(0), node.known_integer(1)); });
  ops.add("Cumsum", [](NodeCall& node) {
    return cumsum(node.input(0), node.known_integer(1), node.flag("exclusive"), node.flag("reverse"));
  });
  ops.add("L2Loss", [](NodeCall& node) {
    const Tensor halves = of_one(node, 0.5 * kFirst * kFirst);
    return reduction(node, Sum, halves, Dims::iota(halves.rank()), false);
  });
  ops.add("MatMul", [](NodeCall& node) {
    return matmul(node.input(0), node.input(1), node.flag("transpose_a"), node.flag("transpose_b"));
  });
  ops.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", [](NodeCall& node) {
    return matmul(node.input(0), node.input(1), node.flag("adj_x"), node.flag("adj_y"));
  });
  ops.add("Einsum", [](NodeCall& node) { return einsum(node.text("equation"), node.inputs()); });
}

}  // namespace tilesim::frontends
