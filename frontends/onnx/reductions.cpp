// Reductions, softmax and the losses.
#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/onnx/onnx.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

Dims reduced_axes(NodeCall& node) {
  const Dims axes = node.has_input(1) ? node.known_dims(1) : node.dims("axes", Dims{});
  return !node.flag("noop_with_empty_axes") && axes.empty() ? Dims::iota(node.input_shape(0).size()) : axes;
}

Tensor reduce_as_asked(NodeCall& node, Reduction kind, Tensor x) {
  return reduction(node, kind, x, reduced_axes(node), node.flag("keepdims", true));
}

template <Reduction kind>
Tensor reduce_input(NodeCall& node) {
  return reduce_as_asked(node, kind, node.input(0));
}

Tensor sum_of_squares(NodeCall& node) {
  return reduce_as_asked(node, Reduction::Sum, node.input(0) * node.input(0));
}

Tensor log_sum_exp(NodeCall& node) {
  const Tensor x = node.input(0);
  const Tensor largest = stop_gradient(reduction(node, Reduction::Max, x, reduced_axes(node), true));
  const Tensor shift =
      map("select", {largest}, select(call(Fn::IsInf, Expr::operand(0)), 0, Expr::operand(0)));
  const Tensor sum = reduce_as_asked(node, Reduction::Sum, kernels::apply(Fn::Exp, {x - shift}));
  return kernels::apply(Fn::Log, {sum}) + reshape(shift, sum.shape());
}

template <auto find>
Tensor position_of_extreme(NodeCall& node) {
  return find(node.input(0), node.integer("axis", 0), node.flag("keepdims", true),
              node.flag("select_last_index"));
}

/// Before opset 13, a row is all the axes from `axis` on.
template <auto of_rows>
Tensor along_rows(NodeCall& node) {
  const Tensor x = node.input(0);
  const int axis = normalize_axis(node.integer("axis", node.version() < 13 ? 1 : -1), x.rank());
  if (node.version() >= 13 || axis == x.rank() - 1) return of_rows(x, axis);
  return reshape(of_rows(flatten_at(x, axis), 1), x.shape());
}

Tensor hardmax(Tensor x, Index axis) { return one_hot(argmax(x, axis), x.shape()[axis], x.dtype(), axis); }

/// From each sample's loss; inputs 1 and 2 are the labels and the classes' weights.
Tensor weigh_losses(NodeCall& node, Tensor losses) {
  const Tensor labels = node.input(1);
  Tensor weights = node.has_input(2) ? gather(node.input(2), labels, 0, true) : Tensor{};
  if (node.has("ignore_index")) {
    const Expr counts =
        call(Fn::NotEqual, Expr::operand(1), static_cast<double>(node.integer("ignore_index")));
    weights = map("select", {weights ? weights : node.graph().scalar(1, losses.dtype()), labels},
                  select(counts, Expr::operand(0), 0));
  }
  if (weights) losses = losses * weights;
  const Dims all = Dims::iota(losses.rank());
  const int how = node.choice("reduction", {"mean", "sum", "none"});
  if (how == 2) return losses;
  if (how == 0 && !weights) return reduce(Reduction::Mean, losses, all);
  const Tensor sum = reduce(Reduction::Sum, losses, all);
  return how == 1 ? sum : sum / reduce(Reduction::Sum, weights, all);
}

Tensor negative_log_likelihood(NodeCall& node) {
  const Tensor picked = gather_elements(node.input(0), expand_dims(node.input(1), 1), 1);
  return weigh_losses(node, kernels::apply(Fn::Neg, {squeeze(picked, 1)}));
}

Tensors cross_entropy_loss(NodeCall& node) {
  Tensor labels = node.input(1);
  if (node.has("ignore_index")) {
    const Expr label = Expr::operand(0);
    labels = map("select", {labels},
                 select(call(Fn::Equal, label, static_cast<double>(node.integer("ignore_index"))), 0, label));
  }
  return {weigh_losses(node, softmax_cross_entropy_rows(node.channels_last(node.input(0)), labels)),
          node.uses_output(1) ? log_softmax(node.input(0), 1) : Tensor{}};
}

}  // namespace

void add_onnx_reductions(Dialect& ops) {
  using enum Reduction;
  ops.add("ReduceSum", reduce_input<Sum>);
  ops.add("ReduceMean", reduce_input<Mean>);
  ops.add("ReduceMax", reduce_input<Max>);
  ops.add("ReduceMin", reduce_input<Min>);
  ops.add("ReduceProd", reduce_input<Product>);
  ops.add("ReduceSumSquare", sum_of_squares);
  ops.add("ReduceL1", [](NodeCall& node) {
    return reduce_as_asked(node, Sum, elementwise(node, Fn::Abs, {node.input(0)}));
  });
  ops.add("ReduceL2", [](NodeCall& node) { return elementwise(node, Fn::Sqrt, {sum_of_squares(node)}); });
  ops.add("ReduceLogSum",
          [](NodeCall& node) { return elementwise(node, Fn::Log, {reduce_input<Sum>(node)}); });
  ops.add("ReduceLogSumExp", log_sum_exp);
  ops.add("ArgMax", position_of_extreme<kernels::argmax>);
  ops.add("ArgMin", position_of_extreme<kernels::argmin>);
  ops.add("CumSum", [](NodeCall& node) {
    return cumsum(node.input(0), node.known_integer(1), node.flag("exclusive"), node.flag("reverse"));
  });
  ops.add("Softmax", along_rows<kernels::softmax>);
  ops.add("LogSoftmax", along_rows<kernels::log_softmax>);
  ops.add("Hardmax", along_rows<hardmax>);
  ops.add("NegativeLogLikelihoodLoss", negative_log_likelihood);
  ops.add("SoftmaxCrossEntropyLoss", cross_entropy_loss);
}

}  // namespace tilesim::frontends
