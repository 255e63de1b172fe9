#include "kernels/quantise/quantise.hpp"

#include "kernels/elementwise/patterns.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Takes x, the scale and the zero point.
class ConversionOp : public Op {
 public:
  ConversionOp(bool to_codes, DType type, const Scaling& scaling)
      : quantises(to_codes), result(type), block(scaling.block), axis(scaling.axis) {}

  std::string name() const override { return quantises ? "quantise" : "dequantise"; }
  void describe(Fingerprint& print) const override { print.add(result, block, axis); }

  Types infer(const Types& inputs) const override {
    const DType codes = quantises ? result : inputs[0].dtype;
    if (!is_narrow(codes) && (quantises || codes != DType::Int32))
      refuse("{} does not hold quantised codes", name_of(codes));
    Dims shape = inputs[0].shape;
    if (block < 0 || block > kMostElements) refuse("a block cannot have {} elements", block);
    if (block > 0) shape[axis] = ceil_div(shape[axis], block);
    for (const TensorType& parameter : {inputs[1], inputs[2]}) {
      const bool fits = block > 0 ? parameter.shape.empty() || parameter.shape == shape
                                  : broadcast_shapes(shape, parameter.shape) == shape;
      if (!fits)
        refuse("the scale or zero point {} does not suit {}", to_string(parameter.shape),
               to_string(inputs[0].shape));
    }
    return {{result, inputs[0].shape}};
  }

  const bool quantises;
  const DType result;
  const Index block;
  const int axis;
};

class CalibratedScale : public Op {
 public:
  explicit CalibratedScale(DType type) : codes(type) {}
  std::string name() const override { return "calibrated_scale"; }
  void describe(Fingerprint& print) const override { print.add(codes); }
  Types infer(const Types& /*inputs*/) const override { return {{DType::Float32, {}}}; }

  const DType codes;
};

Tensor convert(bool quantises, Tensor x, const Scaling& scaling, DType result) {
  const Tensor zero_point = scaling.zero_point ? scaling.zero_point : x.graph->scalar(0, DType::Float32);
  return emit<ConversionOp>({x, scaling.scale, zero_point}, quantises, result, scaling);
}

}  // namespace

Tensor quantise(Tensor x, const Scaling& scaling, DType codes) { return convert(true, x, scaling, codes); }
Tensor dequantise(Tensor codes, const Scaling& scaling, DType real) {
  return convert(false, codes, scaling, real);
}

Tensor fitting_scale(Tensor x, const Dims& axes, DType codes) {
  const Expr value = Expr::operand(0);
  return reduce_fused("scale", {x},
                      {Reduction::Max,
                       axes,
                       {call(Fn::Abs, value)},
                       {{select(value, value / range_of(codes).highest, 1), DType::Float32}}})
      .front();
}

Tensor calibrated_scale(Tensor x, DType codes) { return emit<CalibratedScale>({x}, codes); }

std::optional<DType> calibrated_codes(const Op& op) {
  const auto* found = dynamic_cast<const CalibratedScale*>(&op);
  return found != nullptr ? std::optional(found->codes) : std::nullopt;
}

std::optional<Conversion> Conversion::of(Graph& graph, const Node& node) {
  const auto* op = dynamic_cast<const ConversionOp*>(node.op.get());
  if (op == nullptr) return std::nullopt;
  const Tensors inputs = graph.tensors(node.inputs);
  return Conversion{op->quantises, inputs[0], {inputs[1], inputs[2], op->block, op->axis}, op->result};
}

Expr Conversion::formula(const Expr& value, Tensors& inputs) const {
  const auto read = [&](Tensor parameter) -> Expr {
    if (const std::optional<double> number = scalar_constant(parameter)) return *number;
    inputs.push_back(parameter);
    return Expr::operand(static_cast<int>(inputs.size()) - 1);
  };
  const std::vector<Expr> arguments{value, read(scaling.scale), read(scaling.zero_point)};
  // A small float is rounded as it is stored.
  if (quantises && is_float(result)) return value / arguments[1] + arguments[2];
  return {quantises ? Fn::Quantise : Fn::Dequantise, arguments};
}

Tensor Conversion::written_out() const {
  if (scaling.block == 0) {
    Tensors inputs{x};
    const Expr value = formula(Expr::operand(0), inputs);
    return map(quantises ? "quantise" : "dequantise", inputs, MapResults{{value, result}}).front();
  }
  const int axis = scaling.axis;
  const auto for_blocks = [&](Tensor parameter) {
    return parameter.rank() == 0 ? parameter : expand_dims(parameter, axis + 1);
  };
  const Index block = std::min(scaling.block, std::max<Index>(x.shape()[axis], 1));
  const Tensor y = Conversion{quantises,
                              in_blocks(x, axis, block),
                              {for_blocks(scaling.scale), for_blocks(scaling.zero_point)},
                              result}
                       .written_out();
  return slice(reshape(y, x.shape().with(axis, y.shape()[axis] * block)), axis, 0, x.shape()[axis]);
}

Tensor in_blocks(Tensor x, int axis, Index block) {
  const Index blocks = ceil_div(x.shape()[axis], block);
  const Dims none = Dims::filled(x.rank(), 0);
  return reshape(pad(x, none, none.with(axis, blocks * block - x.shape()[axis])),
                 x.shape().with(axis, block).inserted(axis, blocks));
}

}  // namespace tilesim::kernels
