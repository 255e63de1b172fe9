// Takes the nodes in order, and keeps for each float tensor the codes that it is widened from.
#include "compiler/passes/fusion/loop.hpp"
#include "compiler/passes/quantisation/families.hpp"
#include "compiler/passes/quantisation/quantisation.hpp"
#include "kernels/elementwise/patterns.hpp"
#include "kernels/product/product.hpp"
#include "kernels/product/product_op.hpp"
#include "kernels/quantise/quantise.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

bool is_for_whole_tensor(const Scaling& scaling) {
  return scaling.block == 0 && scaling.scale.shape().product() == 1 &&
         scaling.zero_point.shape().product() == 1;
}

bool is_same_number(Tensor a, Tensor b) {
  return a == b || (scalar_constant(a) && scalar_constant(a) == scalar_constant(b));
}

bool is_same_scaling(const Scaling& a, const Scaling& b) {
  return is_for_whole_tensor(a) && is_for_whole_tensor(b) && is_same_number(a.scale, b.scale) &&
         is_same_number(a.zero_point, b.zero_point);
}

Tensor with_rank(Tensor x, int rank) {
  return reshape(x, Dims::filled(rank - x.rank(), 1).joined(x.shape()));
}

class Absorber {
 public:
  explicit Absorber(const RewriteJob& job) : job_(job), graph_(job.graph) {}

  void run() {
    for (const Node& node : graph_.nodes()) {
      const std::optional<Conversion> conversion = Conversion::of(graph_, node);
      if (conversion && conversion->quantises) stored_as_[conversion->x.id] = *conversion;
    }
    graph_.rewrite([&](const Node& node) { return replace(node); });
    graph_.prune(job_.kept);
  }

 private:
  const Conversion* source_of(TensorId id) const {
    const auto found = widened_.find(graph_.current(id));
    return found == widened_.end() ? nullptr : &found->second;
  }

  /// The map is pruned if every reader takes the codes.
  Tensor widen(const Conversion& conversion) {
    const Tensor real = conversion.written_out();
    widened_[real.id] = conversion;
    return real;
  }

  std::optional<Tensors> replace(const Node& node) {
    if (const std::optional<Conversion> conversion = Conversion::of(graph_, node))
      return Tensors{conversion->quantises ? narrow(*conversion) : widen(*conversion)};
    if (std::ranges::none_of(node.inputs, [&](TensorId id) { return source_of(id) != nullptr; }))
      return std::nullopt;
    if (const auto* product = dynamic_cast<const ProductOp*>(node.op.get()))
      return multiply_codes(node, *product);
    if (std::optional<VectorLoop> loop = VectorLoop::of(node)) return loop_over_codes(node, *loop);
    return node.op->name() == "attention" ? attend_to_codes(node) : pass_codes(node);
  }

  Tensor narrow(const Conversion& conversion) {
    const Conversion* source = source_of(conversion.x.id);
    if (source != nullptr && source->x.dtype() == conversion.result &&
        is_same_scaling(source->scaling, conversion.scaling))
      return source->x;
    return conversion.written_out();
  }

  std::optional<Tensors> loop_over_codes(const Node& node, const VectorLoop& loop) {
    Tensors inputs = graph_.tensors(node.inputs);
    std::vector<Expr> operands;
    for (int at = 0; at < std::ssize(node.inputs); ++at) {
      operands.push_back(Expr::operand(at));
      const Conversion* source = source_of(node.inputs[at]);
      // A small tensor, such as a bias, is better folded.
      if (source == nullptr || source->scaling.block > 0 || source->x.info().role == Role::Weight ||
          !is_narrow(source->x.dtype()))
        continue;
      inputs[at] = source->x;
      operands[at] = source->formula(operands[at], inputs);
    }
    VectorLoop changed = loop;
    for (Expr& formula : changed.formulas) formula = substitute(formula, operands);
    return graph_.add(changed.op(graph_), inputs);
  }

  /// The keys' scale goes to the queries, and the values' to the result.
  std::optional<Tensors> attend_to_codes(const Node& node) {
    Tensors inputs = graph_.tensors(node.inputs);
    std::vector<double> scales;
    for (const int at : {1, 2}) {
      const Conversion* source = source_of(node.inputs[at]);
      if (source == nullptr || !scalar_constant(source->scaling.scale) ||
          scalar_constant(source->scaling.zero_point) != 0 || !is_narrow(source->x.dtype()))
        return std::nullopt;
      inputs[at] = source->x;
      scales.push_back(*scalar_constant(source->scaling.scale));
    }
    const auto scaled = [](Tensor x, double scale) {
      return scale == 1 ? x : map("scale", {x}, Expr::operand(0) * scale);
    };
    inputs[0] = scaled(inputs[0], scales[0]);
    Tensors results = graph_.add(node.op, inputs);
    results[0] = scaled(results[0], scales[1]);
    return results;
  }

  /// The scaling after a view or an op that picks elements. Nothing if the op does not commute with it.
  std::optional<Scaling> scaling_after(const Node& node, const Conversion& source) const {
    const Op& op = *node.op;
    Scaling scaling = source.scaling;
    const bool keeps_zeros = scalar_constant(scaling.zero_point) == 0;
    if (is_for_whole_tensor(scaling)) {
      scaling = {reshape(scaling.scale, {}), reshape(scaling.zero_point, {})};
      const auto stored = stored_as_.find(node.outputs[0]);
      // A mean is rounded to codes only if it is to be stored in the same ones.
      const bool is_stored_alike =
          stored == stored_as_.end() ? job_.plan.quantised : is_same_scaling(stored->second.scaling, scaling);
      const bool commutes = op.is_view() ? op.name() != "pad" || (keeps_zeros && pads_with_zeros(op))
                            : averages_elements(op)
                                ? keeps_zeros && is_stored_alike
                                : picks_elements(op) && scalar_constant(scaling.scale) > 0;
      return commutes ? std::optional(scaling) : std::nullopt;
    }
    const Dims* order = transpose_order(op);
    if (order == nullptr && (scaling.block > 0 || !op.is_view() || op.name() != "reshape"))
      return std::nullopt;
    if (scaling.block > 0) scaling.axis = static_cast<int>(inverse_permutation(*order)[scaling.axis]);
    for (Tensor* parameter : {&scaling.scale, &scaling.zero_point}) {
      if (parameter->rank() > 0) *parameter = carry_through(node, *parameter);
    }
    return scaling.scale && scaling.zero_point ? std::optional(scaling) : std::nullopt;
  }

  std::optional<Tensors> pass_codes(const Node& node) {
    const Conversion* first = source_of(node.inputs[0]);
    if (first == nullptr || !is_narrow(first->x.dtype())) return std::nullopt;
    Tensors inputs = graph_.tensors(node.inputs);
    for (std::size_t at = 0; at < (node.op->is_view() ? inputs.size() : 1); ++at) {
      const Conversion* source = source_of(node.inputs[at]);
      if (at > 0 && (source == nullptr || source->x.dtype() != first->x.dtype() ||
                     !is_same_scaling(source->scaling, first->scaling)))
        return std::nullopt;
      inputs[at] = source->x;
    }
    const std::optional<Scaling> scaling = scaling_after(node, *first);
    if (!scaling) return std::nullopt;
    Tensors results = graph_.add(node.op, inputs);
    for (Tensor& result : results) result = widen({false, result, *scaling, first->result});
    return results;
  }

  /// Blocks along the summed axis become the taps of a convolution, along whose channels the scales are
  /// constant.
  std::optional<Tensors> multiply_blocks(const Node& node, const Conversion& w) {
    if (node.op->name() != "matmul" || w.x.rank() != 2 || w.scaling.axis != 0 || node.inputs.size() > 2)
      return std::nullopt;
    const Tensor x = graph_.tensor(node.inputs[0]);
    const Index block = std::min(w.scaling.block, w.x.shape()[0]);
    const Tensor codes = expand_dims(in_blocks(w.x, 0, block), 0);
    const auto for_taps = [&](Tensor parameter) {
      return parameter.rank() == 0 ? parameter : reshape(parameter, codes.shape().with(2, 1));
    };
    const Tensor image = in_blocks(reshape(x, {-1, 1, x.shape().back()}), 2, block);
    conv2d(image, codes, {Slide{}, Slide{codes.shape()[1]}});
    const Node convolution = graph_.nodes().back();
    const Tensors sums = widen_in_product(
        convolution, static_cast<const ProductOp&>(*convolution.op),
        {false, codes, {for_taps(w.scaling.scale), for_taps(w.scaling.zero_point)}, w.result});
    return Tensors{reshape(sums[0], graph_.info(node.outputs[0]).type.shape)};
  }

  /// The operands of the formula that widens w, of which w itself is the first.
  static Decoding widening_of(const Conversion& w, Tensors& operands) {
    operands = {w.x};
    const Expr formula = w.formula(Expr::operand(0), operands);
    for (Tensor& operand : operands) operand = with_rank(operand, w.x.rank());
    return {.widening = formula, .operands = static_cast<int>(operands.size()) - 1};
  }

  Tensors add_product(const Node& node, const OpPtr& op, Tensor x, Tensors inputs,
                      const Tensors& further = {}) {
    inputs.insert(inputs.begin(), x);
    for (std::size_t at = 2; at < node.inputs.size(); ++at) inputs.push_back(graph_.tensor(node.inputs[at]));
    inputs.insert(inputs.end(), further.begin(), further.end());
    return graph_.add(op, inputs);
  }

  Tensors widen_in_product(const Node& node, const ProductOp& product, const Conversion& w) {
    Tensors operands;
    const Decoding decoding = widening_of(w, operands);
    return add_product(
        node, product.with_decoding(decoding, product.epilogue(), graph_.info(node.outputs[0]).type.dtype),
        graph_.tensor(node.inputs[0]), operands);
  }

  /// The sums are of codes, and the epilogue scales them.
  Tensors multiply_integers(const Node& node, const ProductOp& product, const Conversion& x,
                            const Conversion& w) {
    Tensors operands{w.x};
    Decoding decoding;
    if (const std::optional<double> zero = scalar_constant(w.scaling.zero_point)) {
      decoding.w_zero = *zero;
    } else {
      decoding =
          widening_of({false, w.x, {graph_.scalar(1, DType::Float32), w.scaling.zero_point}}, operands);
    }
    decoding.x_zero = *scalar_constant(x.scaling.zero_point);
    const std::optional<double> x_scale = scalar_constant(x.scaling.scale);
    const std::optional<double> w_scale = scalar_constant(w.scaling.scale);
    std::vector<Expr> arguments = epilogue_operands(node);
    Tensors scales;
    if (!x_scale || !w_scale)
      scales = map("scale", {reshape(w.scaling.scale, {-1}), reshape(x.scaling.scale, {})},
                   MapResults{{Expr::operand(0) * Expr::operand(1)}});
    arguments[0] = arguments[0] * (scales.empty() ? Expr(*x_scale * *w_scale)
                                                  : Expr::operand(static_cast<int>(arguments.size())));
    return finish_product(node, product, decoding, x.x, operands, arguments, scales);
  }

  static std::vector<Expr> epilogue_operands(const Node& node) {
    std::vector<Expr> operands;
    for (int at = 0; at + 1 < std::ssize(node.inputs); ++at) operands.push_back(Expr::operand(at));
    return operands;
  }

  /// Lets the epilogue read its operands' codes too.
  Tensors finish_product(Node node, const ProductOp& product, const Decoding& decoding, Tensor x,
                         const Tensors& operands, std::vector<Expr> arguments, const Tensors& scales) {
    for (std::size_t at = 2; at < node.inputs.size(); ++at) {
      const Conversion* source = source_of(node.inputs[at]);
      if (source == nullptr || source->scaling.block > 0 || !scalar_constant(source->scaling.scale) ||
          !scalar_constant(source->scaling.zero_point))
        continue;
      Tensors none;
      node.inputs[at] = source->x.id;
      arguments[at - 1] = source->formula(arguments[at - 1], none);
    }
    const Expr epilogue = substitute(product.epilogue().value_or(Expr::operand(0)), arguments);
    return add_product(node,
                       product.with_decoding(decoding, epilogue, graph_.info(node.outputs[0]).type.dtype), x,
                       operands, scales);
  }

  std::optional<Tensors> multiply_codes(const Node& node, const ProductOp& product) {
    const Conversion* x = source_of(node.inputs[0]);
    const Conversion* w = source_of(node.inputs[1]);
    if (w == nullptr || !is_narrow(w->x.dtype()) || product.decoding().widening) return std::nullopt;
    if (w->scaling.block > 0) return multiply_blocks(node, *w);
    const Dims& scales = w->scaling.scale.shape();
    const bool scales_sums = scales.empty() || scales.product() == scales.back();
    if (x != nullptr && is_narrow(x->x.dtype()) && is_float(x->x.dtype()) == is_float(w->x.dtype()) &&
        scales_sums && is_for_whole_tensor(x->scaling) && scalar_constant(x->scaling.zero_point))
      return multiply_integers(node, product, *x, *w);
    return widen_in_product(node, product, *w);
  }

  const RewriteJob& job_;
  Graph& graph_;
  std::map<TensorId, Conversion> widened_;
  std::map<TensorId, Conversion> stored_as_;  ///< By the tensors as they were before the pass.
};

}  // namespace

void absorb_conversions(const RewriteJob& job) {
  const auto converts = [&](const Node& node) { return Conversion::of(job.graph, node).has_value(); };
  if (std::ranges::any_of(job.graph.nodes(), converts)) Absorber(job).run();
}

}  // namespace tilesim::compiler
