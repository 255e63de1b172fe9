#include "kernels/attention/source_operand.hpp"

#include "kernels/attention/known_mask.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"
#include "memory/view.hpp"

namespace tilesim::kernels {
namespace {

constexpr int kMostOperandNodes = 16;

const Dims& result_shape(const SourceOperand& operand, const Node& view) {
  return operand.base.graph->info(view.outputs[0]).type.shape;
}

/// The operand as [batch, heads / group, group, rows, columns] of what its broadcast would store.
std::optional<memory::View> view_of_repeated(const SourceOperand& operand, const Dims& leading, Index group) {
  memory::View view = memory::View::dense(result_shape(operand, operand.views.front()));
  for (const Node& node : operand.views) {
    const Dims* order = transpose_order(*node.op);
    if (order == nullptr) continue;
    const std::optional<memory::View> shaped =
        view.reshaped(operand.base.graph->info(node.inputs[0]).type.shape);
    if (!shaped) return std::nullopt;
    view = shaped->transposed(*order);
  }
  const Dims& shape = result_shape(operand, operand.views.back());
  return view.reshaped({leading[0], leading[1] / group, group, shape[shape.size() - 2], shape.back()});
}

}  // namespace

Index SourceOperand::repeats(const Dims& leading) const {
  if (views.empty() || views.front().op->name() != "broadcast") return 1;
  const Dims& wide = result_shape(*this, views.front());
  const Dims axes = broadcast_axes(base.shape(), wide);
  if (axes.size() != 1 || leading[1] % wide[axes[0]] != 0) return 1;
  const std::optional<memory::View> view = view_of_repeated(*this, leading, wide[axes[0]]);
  return view && view->strides[2] == wide.strides()[axes[0]] ? wide[axes[0]] : 1;
}

Tensor SourceOperand::by_heads(const Dims& leading, Index group) const {
  Tensor x = base;
  if (group > 1) {
    const memory::View repeated = *view_of_repeated(*this, leading, group);
    const memory::View once{repeated.shape.erased(2), repeated.strides.erased(2)};
    const Dims order = once.storage_order();
    x = transpose(reshape(x, once.shape.picked(order)), inverse_permutation(order));
  } else {
    for (const Node& view : views) x = x.graph->add(view.op, {x})[0];
    x = reshape(x, leading.joined(x.shape().sub(x.rank() - 2, x.rank())));
  }
  return transposed ? transpose(x, last_two_swapped(x.rank())) : x;
}

SourceOperand source_of(const Match& match, Tensor operand, std::optional<DType> scaled_type) {
  SourceOperand source{operand};
  for (int step = 0; step < kMostOperandNodes; ++step) {
    const Node node = match.producer(source.base);
    if (!node.op) break;
    const Tensors inputs = match.graph().tensors(node.inputs);
    const std::string op = node.op->name();
    if (op == "reshape" || op == "transpose" || op == "broadcast") {
      source.views.insert(source.views.begin(), node);
      source.base = inputs[0];
      if (op == "broadcast") break;
      continue;
    }
    const std::optional<Expr> formula = scaled_type ? formula_of(match, node) : std::nullopt;
    const Tensor before = source.base;
    for (int i = 0; formula && i < std::ssize(inputs); ++i) {
      const std::optional<double> factor = factor_of(*formula, i);
      const bool keeps_type = inputs[i].dtype() == before.dtype() || inputs[i].dtype() == scaled_type;
      if (!factor || inputs[i].shape() != before.shape() || !keeps_type) continue;
      source.factor *= *factor;
      source.base = inputs[i];
    }
    if (source.base == before) break;
  }
  return source;
}

std::optional<Expr> formula_of(const Match& match, const Node& node) {
  const MapResults* results = map_results(*node.op);
  if (results == nullptr || results->size() != 1) return std::nullopt;
  std::vector<Expr> operands;
  for (const Tensor input : match.graph().tensors(node.inputs)) {
    const std::optional<double> number = uniform_number(match, input);
    operands.push_back(number ? Expr(*number) : Expr::operand(static_cast<int>(operands.size())));
  }
  return substitute(results->front().formula, operands);
}

std::optional<double> factor_of(const Expr& formula, int operand) {
  const Expr::Node& node = formula.node();
  if (node.fn == Fn::Operand && node.value == operand) return 1;
  if (node.fn != Fn::Mul && node.fn != Fn::Div) return std::nullopt;
  const bool number_first = node.fn == Fn::Mul && constant_of(node.arguments[0]);
  const std::optional<double> number = constant_of(node.arguments[number_first ? 0 : 1]);
  const std::optional<double> rest = factor_of(node.arguments[number_first ? 1 : 0], operand);
  if (!number || !rest || *number == 0) return std::nullopt;
  return node.fn == Fn::Mul ? *rest * *number : *rest / *number;
}

Dims last_two_swapped(int rank) { return Dims::iota(rank).with(rank - 2, rank - 1).with(rank - 1, rank - 2); }

}  // namespace tilesim::kernels
