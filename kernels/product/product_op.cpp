#include "kernels/product/product_op.hpp"

#include "graph/outline.hpp"
#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {

Types ProductOp::infer(const Types& inputs) const {
  const DType a = inputs[0].dtype;
  const DType b = inputs[1].dtype;
  // A narrow second operand is widened as it is loaded.
  if (a == DType::Bool || (a != b && !is_narrow(b))) {
    refuse("{} takes numbers of one type, and got {} and {}", name(), to_string(inputs[0]),
           to_string(inputs[1]));
  }
  return {
      {gives_sums_ ? exact_sums(a) : result_.value_or(a), output_shape(inputs[0].shape, inputs[1].shape)}};
}

Geometry ProductOp::geometry(const Types& inputs) const {
  const auto reshape = [](const Value& value, const Dims& shape) {
    return Value::uniform({value.dtype(), shape}, 0);
  };
  const Canonical form = canonical(Value::uniform(inputs[0], 0), Value::uniform(inputs[1], 0), reshape);
  Geometry geometry = Geometry::of(form.x.type(), form.w.type(), form.window);
  geometry.is_batch = form.is_batch;
  return geometry;
}

Index ProductOp::flops(const Types& inputs, const Types& outputs) const {
  if (outputs[0].shape.product() == 0) return 0;
  const Loops loops = geometry(inputs).loops;
  return checked_mul(2 * pixels_of(loops), weights_of(loops));
}

OpPtr ProductOp::with_epilogue(const Expr& formula, DType result) const {
  return with_decoding(decoding_, formula, result);
}

OpPtr ProductOp::with_decoding(const Decoding& decoding, const std::optional<Expr>& epilogue,
                               DType result) const {
  const std::shared_ptr<ProductOp> fused = clone();
  fused->decoding_ = decoding;
  fused->epilogue_ = epilogue;
  fused->result_ = result;
  return fused;
}

void ProductOp::describe(Fingerprint& print) const { print.add(epilogue_, decoding_, result_, gives_sums_); }

std::optional<IterationSpace> ProductOp::space(const Types& inputs) const {
  IterationSpace space = IterationSpace::elementwise(output_shape(inputs[0].shape, inputs[1].shape),
                                                     {inputs.begin() + 2 + decoding_.operands, inputs.end()});
  space.inputs.insert(space.inputs.begin(), 2 + decoding_.operands, {});
  map_operands(inputs[0].shape, inputs[1].shape, space);
  space.sums_plainly = !epilogue_;
  for (int input = 2; input < 2 + decoding_.operands; ++input) {
    OperandMap& map = space.inputs[input] = space.inputs[1];
    for (int axis = 0; axis < inputs[1].shape.size(); ++axis) {
      if (inputs[input].shape[axis] != inputs[1].shape[axis]) map[axis] = {};
    }
  }
  return space;
}

OpPtr ProductOp::part(const Types& inputs, const Part& part) const {
  const std::shared_ptr<ProductOp> op = product_for(inputs[0].shape, inputs[1].shape, part.box);
  op->decoding_ = decoding_;
  op->result_ = result_;
  op->gives_sums_ = gives_sums_ || !part.finishes;
  op->epilogue_ = part.finishes ? epilogue_ : std::nullopt;
  if (part.continues)
    op->epilogue_ = adding_operand(op->epilogue_, static_cast<int>(inputs.size()) - 1 - decoding_.operands);
  return op;
}

std::vector<Variant> ProductOp::variants(const Planning& planning) const {
  return plan_product(geometry(planning.inputs), planning.target, planning.options, planning.fastest_only);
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
  const Formulas formula({epilogue_.value_or(0)});
  Values widening;
  for (int input = 2; input < std::ssize(lowering.inputs); ++input) {
    if (input < 2 + decoding_.operands) {
      const Value x = Value::uniform(lowering.inputs[0].type(), 0);
      widening.push_back(
          canonical(x, lowering.inputs[input].broadcast(lowering.inputs[1].shape()), reshape).w);
      continue;
    }
    // A part that does not finish its sums leaves the bias and the residual where they are.
    const Value& given = lowering.inputs[input];
    const Value read =
        formula.reads(input - 1 - decoding_.operands) ? given : Value::uniform(given.type(), 0);
    const Value operand = reshape(read.broadcast(shape), ordered);
    epilogue.operands.push_back(operand.transposed(inverse_permutation(form.output_order)));
  }
  const Value y = lower_product(builder, form.x, form.w, form.window, product_plan(*lowering.variant),
                                epilogue, lowering.outputs[0].dtype, decoding_, widening);
  return reshape(y.transposed(form.output_order), shape);
}

}  // namespace tilesim::kernels
