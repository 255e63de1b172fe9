#include <limits>

#include "frontends/import/arithmetic.hpp"
#include "frontends/onnx/onnx.hpp"

namespace tilesim::frontends {
namespace {

const Expr kX = Expr::operand(0);

Tensor of_input(NodeCall& node, const Expr& formula) { return elementwise(node, {node.input(0)}, formula); }

/// Before opset 7, `axis` says where the second input's axes lie among the first's.
Tensors aligned_pair(NodeCall& node) {
  const Tensor a = node.input(0);
  Tensor b = node.input(1);
  if (node.version() < 7 && node.flag("broadcast") && node.has("axis")) {
    const int trailing = a.rank() - b.rank() - normalize_axis(node.integer("axis"), a.rank());
    if (trailing < 0) node.reject("axis");
    b = reshape(b, b.shape().joined(Dims::filled(trailing, 1)));
  }
  return {a, b};
}

template <Fn fn>
Tensor binary(NodeCall& node) {
  return elementwise(node, fn, aligned_pair(node));
}

Tensor power(NodeCall& node) {
  const Tensors pair = aligned_pair(node);
  if (pair[0].dtype() == pair[1].dtype()) return elementwise(node, Fn::Pow, pair);
  return elementwise(node, pair, call(Fn::Pow, kX, Expr::operand(1)));
}

Expr negative_exponential(const Expr& x) { return call(Fn::Expm1, call(Fn::Min, x, 0)); }

Tensor clip(NodeCall& node) {
  Tensors inputs{node.input(0)};
  Expr formula = kX;
  const auto bound = [&](Fn fn, int position, const std::string& key) {
    if (node.has(key)) {
      formula = call(fn, formula, node.number(key));
    } else if (node.has_input(position) && node.is_known(position)) {
      // "No bound" is written as the largest int64.
      const bool is_wide =
          node.input_dtype(position) == DType::Int32 && node.input_shape(position).product() == 1;
      formula =
          call(fn, formula,
               is_wide ? static_cast<double>(node.known_bounds(position)[0]) : node.known_number(position));
    } else if (node.has_input(position)) {
      formula = call(fn, formula, Expr::operand(static_cast<int>(inputs.size())));
      inputs.push_back(node.input(position));
    }
  };
  bound(Fn::Max, 1, "min");
  bound(Fn::Min, 2, "max");
  return elementwise(node, inputs, formula);
}

Tensor parametric_relu(NodeCall& node) {
  const Tensor x = node.input(0);
  Tensor slope = node.input(1);
  // Before opset 7, a vector has one slope for each channel.
  if (node.version() < 7 && slope.rank() == 1 && x.rank() > 2)
    slope = reshape(slope, slope.shape().joined(Dims::filled(x.rank() - 2, 1)));
  return elementwise(node, {x, slope}, where_positive(kX, kX * Expr::operand(1)));
}

Tensor is_infinite(NodeCall& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expr above = node.flag("detect_positive", true) ? call(Fn::Equal, kX, kInfinity) : 0;
  const Expr below = node.flag("detect_negative", true) ? call(Fn::Equal, kX, -kInfinity) : 0;
  return map("isinf", {node.input(0)}, {{call(Fn::Or, above, below), DType::Bool}}).front();
}

Tensor cast_to(NodeCall& node, DType dtype) {
  if (!node.flag("saturate", true) && is_narrow(dtype) && is_float(dtype)) node.reject("saturate");
  node.skip("round_mode");  // Applies only to float8e8m0.
  return converted(node, node.input(0), dtype);
}

void add_onnx_activations(Dialect& ops) {
  ops.add("Mish", [](NodeCall& node) { return activation(node, node.input(0), "mish"); });
  ops.add("Softsign", [](NodeCall& node) { return activation(node, node.input(0), "softsign"); });
  ops.add("HardSwish", [](NodeCall& node) { return activation(node, node.input(0), "hard_swish"); });
  ops.add("Gelu", [](NodeCall& node) {
    return gelu(node.input(0), node.choice("approximate", {"none", "tanh"}) == 1);
  });
  ops.add("LeakyRelu",
          [](NodeCall& node) { return of_input(node, where_positive(kX, kX * node.number("alpha", 0.01))); });
  ops.add("Elu", [](NodeCall& node) {
    return of_input(node, where_positive(kX, node.number("alpha", 1) * negative_exponential(kX)));
  });
  ops.add("Celu", [](NodeCall& node) {
    const double alpha = node.number("alpha", 1);
    if (!(alpha > 0)) node.reject("alpha");
    return of_input(node, where_positive(kX, alpha * negative_exponential(kX / alpha)));
  });
  ops.add("Selu", [](NodeCall& node) {
    const Expr below = node.number("alpha", 1.6732632423543772) * negative_exponential(kX);
    return of_input(node, node.number("gamma", 1.0507009873554805) * where_positive(kX, below));
  });
  ops.add("HardSigmoid", [](NodeCall& node) {
    return of_input(node, clamp(kX * node.number("alpha", 0.2) + node.number("beta", 0.5), 0, 1));
  });
  ops.add("ThresholdedRelu", [](NodeCall& node) {
    return of_input(node, select(call(Fn::Greater, kX, node.number("alpha", 1)), kX, 0));
  });
  ops.add("Shrink", [](NodeCall& node) {
    const Expr is_far = call(Fn::Greater, call(Fn::Abs, kX), node.number("lambd", 0.5));
    return of_input(node, select(is_far, kX - call(Fn::Sign, kX) * node.number("bias", 0), 0));
  });
  ops.add("Swish com.microsoft::QuickGelu", [](NodeCall& node) {
    const double alpha = node.number("alpha", node.node().op == "Swish" ? 1 : 1.702);
    return of_input(node, alpha == 1 ? call(Fn::Swish, kX) : kX * call(Fn::Sigmoid, alpha * kX));
  });
  ops.add("PRelu", parametric_relu);
  ops.add("Clip", clip);
}

}  // namespace

void add_onnx_elementwise(Dialect& ops) {
  using enum Fn;
  add_common_functions(ops);
  ops.add("Not", function_of_inputs<Not>);
  ops.add("IsNaN", function_of_inputs<IsNan>);
  ops.add("Where", function_of_inputs<Select>);
  ops.add("Add", binary<Add>);
  ops.add("Sub", binary<Sub>);
  ops.add("Mul", binary<Mul>);
  ops.add("Div", binary<Div>);
  ops.add("And", binary<And>);
  ops.add("Or", binary<Or>);
  ops.add("Xor", binary<Xor>);
  ops.add("Equal", binary<Equal>);
  ops.add("Less", binary<Less>);
  ops.add("LessOrEqual", binary<LessEqual>);
  ops.add("Greater", binary<Greater>);
  ops.add("GreaterOrEqual", binary<GreaterEqual>);
  ops.add("Pow", power);
  ops.add("Mod", [](NodeCall& node) {
    return elementwise(node, node.flag("fmod") ? TruncMod : FloorMod, node.inputs());
  });
  ops.add("Max", [](NodeCall& node) { return combine_inputs(node, Max); });
  ops.add("Min", [](NodeCall& node) { return combine_inputs(node, Min); });
  ops.add("Sum", [](NodeCall& node) { return combine_inputs(node, Add); });
  ops.add("Mean", [](NodeCall& node) {
    return elementwise(node, {combine_inputs(node, Add)}, kX / node.input_count());
  });
  ops.add("IsInf", is_infinite);
  ops.add("Cast", [](NodeCall& node) {
    return cast_to(node, node.simulated(onnx_element_type(node.integer("to")).dtype()));
  });
  ops.add("CastLike", [](NodeCall& node) { return cast_to(node, node.input_dtype(1)); });
  add_onnx_activations(ops);
}

}  // namespace tilesim::frontends
