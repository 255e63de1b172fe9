#include "kernels/softmax/softmax.hpp"

#include "graph/layer.hpp"
#include "graph/value.hpp"
#include "kernels/layout/conversion.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

/// Three passes over a row: its maximum, the sum of the exponentials, and the result. None stores a row but
/// the last.
class Softmax : public Op {
 public:
  Softmax(int axis, bool logarithm) : axis_(axis), logarithm_(logarithm) {}

  int axis() const { return axis_; }
  std::string name() const override { return logarithm_ ? "log_softmax" : "softmax"; }
  void describe(Fingerprint& print) const override { print.add(axis_); }

  Types infer(const Types& inputs) const override {
    if (!is_float(inputs[0].dtype)) refuse("{} takes floats, not {}", name(), to_string(inputs[0]));
    return inputs;
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(5, inputs[0].shape.product());
  }

  Tensors gradient(const Backward& backward) const override {
    const Expr dy = Expr::operand(0);
    const Expr y = Expr::operand(1);
    const Expr sum = Expr::operand(2);
    const std::string gradient_name = name() + "_gradient";
    Tensors inputs{backward.output_gradients[0], backward.outputs[0]};
    inputs.push_back(
        reduce_fused(gradient_name, inputs,
                     {Reduction::Sum, {axis_}, {logarithm_ ? dy : dy * y}, {{Expr::operand(0)}}})[0]);
    return {map(gradient_name, inputs, logarithm_ ? dy - call(Fn::Exp, y) * sum : y * (dy - sum))};
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    return IterationSpace::elementwise(inputs[0].shape, inputs).keep_whole(axis_);
  }

  Values lower(const Lowering& lowering) const override {
    ProgramBuilder& builder = lowering.builder;
    const DType dtype = lowering.outputs[0].dtype;
    const Expr first = Expr::operand(0);
    const Expr shifted = first - Expr::operand(1);
    const Expr power = call(Fn::Exp, shifted);
    Values inputs = lowering.inputs;
    // Its three passes load it once.
    if (!inputs[0].pieces().empty() && lies_in(builder, inputs[0], memory::Space::Main))
      inputs[0] = fill_tcm(builder, inputs[0], builder.label.name);
    inputs.push_back(lower_reduce(builder, "softmax_max", inputs,
                                  {Reduction::Max, {axis_}, {first}, {{first, dtype}}})[0]);
    const Expr divisor = call(logarithm_ ? Fn::Log : Fn::Reciprocal, first);
    inputs.push_back(
        lower_reduce(builder, "softmax_sum", inputs, {Reduction::Sum, {axis_}, {power}, {{divisor}}})[0]);
    return lower_map(builder, name(), inputs,
                     {{logarithm_ ? shifted - Expr::operand(2) : power * Expr::operand(2), dtype}});
  }

 private:
  int axis_;
  bool logarithm_;
};

const RegisterLayer kSoftmaxLayer({
    .name = "softmax",
    .summary = "Exponentials that sum to 1 along an axis.",
    .parameters = {{"axis", "-1", "the axis"}},
    .build = [](const LayerCall& layer) { return Tensors{softmax(layer.input(), layer.integer("axis"))}; },
});

const RegisterLayer kLogSoftmaxLayer({
    .name = "log_softmax",
    .summary = "The logarithm of the softmax.",
    .parameters = {{"axis", "-1", "the axis"}},
    .build =
        [](const LayerCall& layer) { return Tensors{log_softmax(layer.input(), layer.integer("axis"))}; },
});

}  // namespace

Tensor softmax(Tensor x, Index axis) { return emit<Softmax>({x}, normalize_axis(axis, x.rank()), false); }

std::optional<int> softmax_axis(const Op& op) {
  const auto* found = dynamic_cast<const Softmax*>(&op);
  return found != nullptr ? std::optional(found->axis()) : std::nullopt;
}

Tensor log_softmax(Tensor x, Index axis) { return emit<Softmax>({x}, normalize_axis(axis, x.rank()), true); }

}  // namespace tilesim::kernels
