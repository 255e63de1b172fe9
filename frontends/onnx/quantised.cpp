// Quantised ops. Each is its float op between conversions, which the compiler takes into integer codelets.
#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/onnx/rules.hpp"
#include "kernels/quantise/quantise.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

constexpr const char* kNBits = "com.microsoft::MatMulNBits";

/// A scale or a zero point as it broadcasts to `rank` axes. One that is the same everywhere becomes a number.
/// Numbers keep float32, whatever plan.dtype says: a small scale is beyond float16.
Tensor parameter_along(NodeCall& node, int position, int rank, Index axis) {
  if (!node.has_input(position)) return {};
  const Dims shape = node.input_shape(position);
  const Dims along = shape.size() != 1 || shape[0] == 1
                         ? shape
                         : Dims::filled(rank, 1).with(normalize_axis(axis, rank), shape[0]);
  if (!node.is_known(position) || shape.size() > 1 || shape.product() == 0)
    return reshape(node.input(position), shape.product() == 1 ? Dims{} : along);
  const std::vector<double> values = node.known_numbers(position);
  if (std::ranges::count(values, values[0]) == std::ssize(values))
    return node.graph().scalar(values[0], DType::Float32);
  const DType dtype = node.input_dtype(position);
  return node.constant(values, along, is_narrow(dtype) ? dtype : DType::Float32);
}

/// From the input at `position` and the one after it.
Scaling scaling_at(NodeCall& node, int position, int rank, Index axis) {
  if (!node.has_input(position)) refuse("its input {} is missing", position);
  return {parameter_along(node, position, rank, axis), parameter_along(node, position + 1, rank, axis)};
}

Scaling linear_scaling(NodeCall& node, int rank) {
  const Index block = node.integer("block_size", 0);
  const Index axis = node.integer("axis", 1);
  if (block == 0) return scaling_at(node, 1, rank, axis);
  return {node.input(1), node.optional_input(2), block, normalize_axis(axis, rank)};
}

DType type_asked(NodeCall& node, DType usual) {
  const Index number = node.integer("output_dtype", 0);
  return number == 0 ? usual : node.simulated(onnx_element_type(number).dtype());
}

/// Keeps an image's channels last.
template <typename Convert>
Tensor convert_in_place(NodeCall& node, Tensor x, const Scaling& scaling, Convert convert) {
  if (scaling.block > 0) return convert(x, scaling);
  Tensors inputs{x, scaling.scale};
  if (scaling.zero_point) inputs.push_back(scaling.zero_point);
  return in_stored_order(node, inputs, [&](const Tensors& turned) {
    return convert(turned[0], {turned[1], turned.size() > 2 ? turned[2] : Tensor{}});
  });
}

Tensor to_codes(NodeCall& node, Tensor x, const Scaling& scaling, DType codes) {
  return convert_in_place(node, x, scaling,
                          [&](Tensor real, const Scaling& own) { return quantise(real, own, codes); });
}

Tensor to_reals(NodeCall& node, Tensor codes, const Scaling& scaling, DType real) {
  return convert_in_place(node, codes, scaling,
                          [&](Tensor x, const Scaling& own) { return dequantise(x, own, real); });
}

Tensor quantize_linear(NodeCall& node) {
  const Tensor x = node.input(0);
  const DType codes = type_asked(node, node.has_input(2) ? node.input_dtype(2) : DType::UInt8);
  if (!node.flag("saturate", true) && is_float(codes)) node.reject("saturate");
  node.skip("precision");  // The division is in float32.
  return to_codes(node, x, linear_scaling(node, x.rank()), codes);
}

Tensor dequantize_linear(NodeCall& node) {
  const Tensor codes = node.input(0);
  const DType real = type_asked(node, node.input_dtype(1));
  return to_reals(node, codes, linear_scaling(node, codes.rank()), real);
}

Tensors quantize_dynamically(NodeCall& node) {
  const Tensor x = node.input(0);
  const Dims all = Dims::iota(x.rank());
  const Expr lowest = call(Fn::Min, Expr::operand(0), 0);
  const Expr span = call(Fn::Max, Expr::operand(1), 0) - lowest;
  const Expr scale = select(span, span / 255, 1);
  const Tensors found =
      map("scaling", {reduce(Reduction::Min, x, all), reduce(Reduction::Max, x, all)},
          {{scale, node.simulated(DType::Float32)}, {call(Fn::Round, -lowest / scale), DType::UInt8}});
  return {to_codes(node, x, {found[0], found[1]}, DType::UInt8), found[0], found[1]};
}

/// The codes at `position`, with the scale and the zero point that follow them.
Tensor real_input(NodeCall& node, int position, Index axis = -1) {
  const Tensor codes = node.input(position);
  return to_reals(node, codes, scaling_at(node, position + 1, codes.rank(), axis),
                  node.simulated(DType::Float32));
}

Tensor coded_result(NodeCall& node, Tensor y, int position, int like) {
  return to_codes(node, y, scaling_at(node, position, y.rank(), -1),
                  node.input_dtype(node.has_input(position + 1) ? position + 1 : like));
}

/// An int32 bias has the scale of the sums.
Tensor real_bias(NodeCall& node, int position) {
  const Tensor scale = map("scaling", {parameter_along(node, 1, 1, 0), parameter_along(node, 4, 1, 0)},
                           Expr::operand(0) * Expr::operand(1));
  return dequantise(node.input(position), {scale}, node.simulated(DType::Float32));
}

Tensor linear_convolution(NodeCall& node) {
  const Tensors operands{real_input(node, 0, 1), real_input(node, 3, 0),
                         node.has_input(8) ? real_bias(node, 8) : Tensor{}};
  return coded_result(node, onnx_convolution(node, operands[0], operands[1], operands[2]), 6, 0);
}

Tensor linear_matmul(NodeCall& node) {
  const Tensor a = real_input(node, 0, -2);
  return coded_result(node, numpy_matmul(a, real_input(node, 3)), 6, 0);
}

Tensor linear_gemm(NodeCall& node) {
  const Tensor a = real_input(node, 0);
  Tensor y = onnx_gemm(node, a, real_input(node, 3, node.flag("transB") ? 0 : 1));
  if (node.has_input(6)) y = y + scaled_by(real_bias(node, 6), node.number("alpha", 1));
  return node.has_input(7) ? coded_result(node, y, 7, 0) : y;
}

template <Fn fn>
Tensor linear_binary(NodeCall& node) {
  return coded_result(node, elementwise(node, fn, {real_input(node, 0), real_input(node, 3)}), 6, 0);
}

template <auto compute>
Tensor linear_unary(NodeCall& node) {
  if (node.flag("channels_last")) node.reject("channels_last");
  return coded_result(node, compute(node, real_input(node, 0)), 3, 0);
}

Tensor mean_over_space(NodeCall& node, Tensor x) {
  return reduction(node, Reduction::Mean, x, Dims::iota(x.rank()).sub(std::min(2, x.rank()), x.rank()), true);
}
Tensor logistic_of(NodeCall& node, Tensor x) { return elementwise(node, Fn::Sigmoid, {x}); }
Tensor leaky_of(NodeCall& node, Tensor x) {
  return elementwise(node, {x},
                     where_positive(Expr::operand(0), Expr::operand(0) * node.number("alpha", 0.01)));
}

Tensor softmax_of(NodeCall& node, Tensor x) {
  const Index axis = node.integer("axis", -1);
  return node.integer("opset") >= 13 ? softmax(x, axis) : reshape(softmax(flatten_at(x, axis)), x.shape());
}

Tensor linear_concat(NodeCall& node) {
  Tensors parts;
  for (int position = 2; parts.empty() || position < node.input_count(); position += 3)
    parts.push_back(real_input(node, position));
  return coded_result(node, join_along(node, parts, node.integer("axis")), 0, 2);
}

/// The int32 sums of (x - its zero point) x (w - its zero point). The first zero point is often found at run
/// time, so its share is a product of its own, of ones with the weights, which is folded.
template <typename Product>
Tensor integer_product(NodeCall& node, Index x_axis, Index w_axis, Product product) {
  const Tensor x = node.input(0);
  const Tensor w = node.input(1);
  const Tensor one = node.graph().scalar(1, DType::Float32);
  const Tensor centred = dequantise(w, {one, parameter_along(node, 3, w.rank(), w_axis)}, DType::Int32);
  const Tensor zero = parameter_along(node, 2, x.rank(), x_axis);
  if (!zero || node.is_known(2)) return product(to_reals(node, x, {one, zero}, DType::Int32), centred);
  const bool is_image = x_axis == 1;
  const Dims shape =
      is_image ? x.shape().with(0, 1) : Dims::filled(x.rank(), 1).with(x.rank() - 1, x.shape().back());
  const Tensors sums{
      product(to_reals(node, x, {one}, DType::Int32), centred),
      product(dequantise(fill(node.graph(), {x.dtype(), shape}, 1), {one}, DType::Int32), centred), zero};
  return elementwise(node, sums, Expr::operand(0) - Expr::operand(1) * Expr::operand(2));
}

Tensor block_matmul(NodeCall& node) {
  const Index depth = node.integer("K");
  const Index columns = node.integer("N");
  const Index block = node.integer("block_size");
  const Index bits = node.integer("bits", 4);
  if (bits != 4 && bits != 8) node.reject("bits");
  if (std::min({depth, columns, block}) < 1) node.reject("block_size");
  node.skip("accuracy_level");  // It allows a coarser product, and does not ask for one.
  const Index blocks = ceil_div(depth, block);
  const auto rows_of = [&](int position, Index count) {
    const Tensor stored = node.input(position);
    if (is_narrow(stored.dtype()) && bits_of(stored.dtype()) != bits)
      NodeCall::unsupported("its packed weights must be initializers");
    return slice(reshape(stored, {columns, -1}), 1, 0, count);
  };
  const Tensor a = node.input(0);
  const Tensor codes = rows_of(1, depth);
  const Scaling scaling{
      rows_of(2, blocks),
      node.has_input(3) ? rows_of(3, blocks) : node.graph().scalar(1 << (bits - 1), DType::Float32), block,
      1};
  const Tensor y = numpy_matmul(a, transpose(dequantise(codes, scaling, a.dtype()), {1, 0}));
  return node.has_input(5) ? y + node.input(5) : y;
}

}  // namespace

void mark_quantised_weights(SourceGraph& source) {
  struct Roles {
    std::vector<std::size_t> codes;
    std::vector<std::size_t> scales;
  };
  static const std::map<std::string, Roles> kRoles{{"QuantizeLinear", {{}, {1}}},
                                                   {"DequantizeLinear", {{0}, {1}}},
                                                   {"com.microsoft::DequantizeLinear", {{0}, {1}}},
                                                   {"QLinearConv", {{3, 8}, {1, 4, 6}}},
                                                   {"QLinearMatMul", {{3}, {1, 4, 6}}},
                                                   {"com.microsoft::QGemm", {{3, 6}, {1, 4, 7}}},
                                                   {"MatMulInteger", {{1}, {}}},
                                                   {"ConvInteger", {{1}, {}}},
                                                   {kNBits, {{1}, {2, 3}}}};
  for (const SourceNode& node : source.nodes()) {
    const auto roles = kRoles.find(node.op);
    if (roles == kRoles.end()) continue;
    const auto bits = node.attributes.find("bits");
    const bool is_packed = node.op == kNBits &&
                           (bits == node.attributes.end() || bits->second.integers == std::vector<Index>{4});
    for (std::size_t at = 0; at < node.inputs.size(); ++at) {
      const std::optional<Port> port = source.find(node.inputs[at]);
      if (!port || source.nodes()[port->node].kind < SourceNode::Kind::Constant) continue;
      SourceNode& stored = source.nodes()[port->node];
      std::vector<Index>& extents = stored.tensor.extents;
      if (std::ranges::count(roles->second.scales, at) > 0) stored.kind = SourceNode::Kind::Constant;
      if (std::ranges::count(roles->second.codes, at) > 0 && !extents.empty())
        stored.kind = SourceNode::Kind::Parameter;
      if (!is_packed || stored.tensor.type.kind != ElementType::Kind::UInt8 || extents.empty()) continue;
      stored.tensor.type = ElementType::named("uint4");
      extents.back() = checked_mul(extents.back(), 2);
    }
  }
}

void add_onnx_quantised(Dialect& ops) {
  ops.add("DequantizeLinear com.microsoft::DequantizeLinear", dequantize_linear);
  ops.add("QuantizeLinear com.microsoft::QuantizeLinear", quantize_linear);
  ops.add("DynamicQuantizeLinear", quantize_dynamically);
  ops.add("QLinearConv", linear_convolution);
  ops.add("QLinearMatMul", linear_matmul);
  ops.add("MatMulInteger", [](NodeCall& node) { return integer_product(node, -2, -1, numpy_matmul); });
  ops.add("ConvInteger", [](NodeCall& node) {
    return integer_product(node, 1, 0, [&](Tensor x, Tensor w) { return onnx_convolution(node, x, w, {}); });
  });
  ops.add(kNBits, block_matmul);
  ops.add("com.microsoft::QGemm", linear_gemm);
  ops.add("com.microsoft::QLinearAdd", linear_binary<Fn::Add>);
  ops.add("com.microsoft::QLinearMul", linear_binary<Fn::Mul>);
  ops.add("com.microsoft::QLinearConcat", linear_concat);
  ops.add("com.microsoft::QLinearAveragePool", linear_unary<onnx_average_pool>);
  ops.add("com.microsoft::QLinearGlobalAveragePool", linear_unary<mean_over_space>);
  ops.add("com.microsoft::QLinearLeakyRelu", linear_unary<leaky_of>);
  ops.add("com.microsoft::QLinearSigmoid", linear_unary<logistic_of>);
  ops.add("com.microsoft::QLinearSoftmax", linear_unary<softmax_of>);
}

}  // namespace tilesim::frontends
