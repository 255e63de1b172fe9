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
  return cast(node.input(0), node.simulated(type->dtype()));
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
  ops.add("Erfc", [](NodeCall& node) { return of_one(node, 1 - call(Erf, kFirst)); });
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
    return matmul(node.input(0), node.kernel(1), node.flag("transpose_a"), node.flag("transpose_b"));
  });
  ops.add("BatchMatMul BatchMatMulV2 BatchMatMulV3", [](NodeCall& node) {
    return matmul(node.input(0), node.kernel(1), node.flag("adj_x"), node.flag("adj_y"));
  });
  ops.add("Einsum", [](NodeCall& node) { return einsum(node.text("equation"), node.inputs()); });
}

}  // namespace tilesim::frontends
