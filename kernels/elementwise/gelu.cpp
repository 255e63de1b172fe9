#include <numbers>

#include "graph/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {
namespace {

/// An erf costs more than all the rest. So the node that makes y becomes one that also keeps the slope, in
/// place of x, from the same erf.
Tensor keep_erf_slope(Tensor x, Tensor y) {
  constexpr double kInverseSqrt2 = 1 / std::numbers::sqrt2;
  const Expr a = Expr::operand(0);
  const Expr gate = 0.5 + 0.5 * call(Fn::Erf, a * kInverseSqrt2);
  const Expr density = std::numbers::inv_sqrtpi * kInverseSqrt2 * call(Fn::Exp, -0.5 * a * a);
  const Tensor slope = map("gelu", {x}, {{a * gate, x.dtype()}, {gate + a * density, x.dtype()}}).back();
  std::vector<Node>& nodes = x.graph->nodes();
  Node& forward = *std::ranges::find(nodes, std::vector{y.id}, &Node::outputs);
  forward.op = nodes.back().op;
  forward.outputs.push_back(slope.id);
  nodes.pop_back();
  return slope;
}

class Gelu : public Op {
 public:
  explicit Gelu(bool approximate) : approximate_(approximate) {}

  std::string name() const override { return "gelu"; }

  Types infer(const Types& inputs) const override {
    if (!is_float(inputs[0].dtype)) refuse("gelu takes floats, not {}", to_string(inputs[0]));
    return inputs;
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return inputs[0].shape.product();
  }

  Tensors gradient(const Backward& backward) const override {
    if (approximate_) return map_gradient(name(), {{formula(), backward.inputs[0].dtype()}}, backward);
    const Tensor slope = keep_erf_slope(backward.inputs[0], backward.outputs[0]);
    return {map(name() + "_gradient", {backward.output_gradients[0], slope},
                Expr::operand(0) * Expr::operand(1))};
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    return Tensors{map(name(), inputs, formula())};
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    const Tensor x = inputs[0];
    const Expr a = Expr::operand(0);
    const auto times = [&](Tensor t, double factor) { return map("multiply", {t}, a * factor); };
    Tensor curve;
    if (approximate_) {
      const Tensor cubic = times(x * x * x, kGeluCubic);
      curve = apply(Fn::Tanh, {times(x + cubic, kGeluScale)});
    } else {
      curve = apply(Fn::Erf, {times(x, 1 / std::numbers::sqrt2)});
    }
    const Tensor gate = map("add", {curve}, a + 1);
    return Tensors{times(x, 0.5) * gate};
  }

 private:
  Expr formula() const { return call(approximate_ ? Fn::GeluTanh : Fn::GeluErf, Expr::operand(0)); }

  bool approximate_;
};

const RegisterLayer kGeluLayer({
    .name = "gelu",
    .summary = "The Gaussian error linear unit.",
    .parameters = {{"approximate", "false", "the tanh form instead of the erf form"}},
    .build = [](const LayerCall& call) { return Tensors{gelu(call.input(), call.flag("approximate"))}; },
});

}  // namespace

Tensor gelu(Tensor x, bool approximate) { return emit<Gelu>({x}, approximate); }

}  // namespace tilesim::kernels
