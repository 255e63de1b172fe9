#include <numbers>

#include "kernels/core/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {
namespace {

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
    return map_gradient(name(), {{formula(), backward.inputs[0].dtype()}}, backward);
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
