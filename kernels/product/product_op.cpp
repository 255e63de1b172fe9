#include "kernels/product/product_op.hpp"

#include "graph/outline.hpp"
#include "kernels/elementwise/alignment.hpp"

namespace tilesim::kernels {

Types ProductOp::infer(const Types& inputs) const {
  const DType a = inputs[0].dtype;
  const DType b = inputs[1].dtype;
  // Quantised weights are widened as they are loaded.
  if (!is_float(a) || (a != b && has_values(b))) {
    refuse("{} takes floats of one type, and got {} and {}", name(), to_string(inputs[0]),
           to_string(inputs[1]));
  }
  return {{a, output_shape(inputs[0].shape, inputs[1].shape)}};
}

Geometry ProductOp::geometry(const Types& inputs) const {
  const auto reshape = [](const Value& value, const Dims& shape) {
    return Value::uniform({value.dtype(), shape}, 0);
  };
  const Canonical form = canonical(Value::uniform(inputs[0], 0), Value::uniform(inputs[1], 0), reshape);
  return Geometry::of(form.x.type(), form.w.type(), form.window);
}

Index ProductOp::flops(const Types& inputs, const Types& outputs) const {
  if (outputs[0].shape.product() == 0) return 0;
  const Loops loops = geometry(inputs).loops;
  return checked_mul(2 * pixels_of(loops), weights_of(loops));
}

OpPtr ProductOp::with_epilogue(const Expr& formula) const {
  const std::shared_ptr<ProductOp> fused = clone();
  fused->epilogue_ = formula;
  return fused;
}

std::optional<Strip> ProductOp::strip(const Types& inputs, const Box& box) const {
  std::optional<Strip> strip = strip_operands(inputs[0].shape, inputs[1].shape, box);
  if (!strip || !epilogue_) return strip;
  if (strip->op) strip->op = static_cast<const ProductOp&>(*strip->op).with_epilogue(*epilogue_);
  for (const Box& part : broadcast_boxes({inputs.begin() + 2, inputs.end()}, box))
    strip->inputs.push_back(part);
  return strip;
}

std::vector<Variant> ProductOp::variants(const Planning& planning) const {
  return plan_product(geometry(planning.inputs), planning.target, planning.options);
}

Values ProductOp::lower(const Lowering& lowering) const {
  return {outlined(lowering.builder, [&] { return lower_body(lowering); })};
}

Value ProductOp::lower_body(const Lowering& lowering) const {
  ProgramBuilder& builder = lowering.builder;
  const auto reshape = [&](const Value& value, const Dims& shape) { return builder.reshape(value, shape); };
  const Canonical form = canonical(lowering.inputs[0], lowering.inputs[1], reshape);
  const Dims& shape = lowering.outputs[0].shape;
  const Dims ordered =
      Geometry::of(form.x.type(), form.w.type(), form.window).y_shape().picked(form.output_order);
  Epilogue epilogue{epilogue_};
  for (std::size_t input = 2; input < lowering.inputs.size(); ++input) {
    const Value operand = reshape(lowering.inputs[input].broadcast(shape), ordered);
    epilogue.operands.push_back(operand.transposed(inverse_permutation(form.output_order)));
  }
  const Value y =
      lower_product(builder, form.x, form.w, form.window, product_plan(*lowering.variant), epilogue);
  return reshape(y.transposed(form.output_order), shape);
}

}  // namespace tilesim::kernels
