#include "kernels/loss/cross_entropy.hpp"
#include "graph/layer.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/loss/sliced_cross_entropy.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Takes logits and labels of one rank. For each row it gives the loss and what the gradient needs, so that
/// no probabilities are kept.
class CrossEntropy : public Op {
 public:
  std::string name() const override { return "softmax_cross_entropy"; }
  void describe(Fingerprint& /*print*/) const override {}

  Types infer(const Types& inputs) const override {
    const Dims rows = inputs[0].shape.with(inputs[0].shape.size() - 1, 1);
    return {{inputs[0].dtype, rows}, {inputs[0].dtype, rows}, {DType::Float32, rows}, {DType::Float32, rows}};
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(6, inputs[0].shape.product());
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    const Index axis = inputs[0].rank() - 1;
    const Tensor maximum = reduce(Reduction::Max, inputs[0], {axis}, true);
    const Row row(inputs, maximum);
    const Expr log_sum = call(Fn::Log, Expr::operand(0));
    const Expr label_sum = Expr::operand(2);
    const Tensors sums =
        reduce_fused(name(), row.tensors,
                     {Reduction::Sum,
                      {axis},
                      {call(Fn::Exp, row.shifted), select(row.label, row.label * row.shifted, 0), row.label},
                      {{label_sum * log_sum - Expr::operand(1), inputs[0].dtype()}, {log_sum}, {label_sum}}});
    return Tensors{sums[0], maximum, sums[1], sums[2]};
  }

  Tensors gradient(const Backward& backward) const override {
    Row row(backward.inputs, backward.outputs[kMaximum]);
    const Expr log_probability = row.shifted - row.add(backward.outputs[kLogSum]);
    const Expr label_sum = row.add(backward.outputs[kLabelSum]);
    const Expr dy = row.add(backward.output_gradients[kLoss]);
    const auto mapped = [&](int input, const Expr& formula) {
      if (!backward.wanted[input] || !is_float(backward.inputs[input].dtype())) return Tensor{};
      return map(name() + "_gradient", row.tensors, MapResults{{formula, backward.inputs[input].dtype()}})[0];
    };
    return {mapped(0, dy * (call(Fn::Exp, log_probability) * label_sum - row.label)),
            mapped(1, -dy * log_probability)};
  }

 private:
  enum Output { kLoss, kMaximum, kLogSum, kLabelSum };

  /// The operands of a pass over the logits, and formulas for one element.
  struct Row {
    Row(const Tensors& inputs, Tensor maximum) : tensors{inputs[0], inputs[1], maximum} {
      if (is_float(inputs[1].dtype())) return;
      label = call(Fn::Equal, label, add(iota(*maximum.graph, inputs[0].shape().back())));
    }

    Expr add(Tensor tensor) {
      tensors.push_back(tensor);
      return Expr::operand(static_cast<int>(tensors.size()) - 1);
    }

    Tensors tensors;
    Expr shifted = Expr::operand(0) - Expr::operand(2);
    Expr label = Expr::operand(1);
  };
};

const RegisterLayer kCrossEntropyLayer({
    .name = "softmax_cross_entropy",
    .summary = "The loss of logits against labels: probabilities, or one int32 class for each row.",
    .least_inputs = 2,
    .most_inputs = 2,
    .parameters = {{"reduction", "mean", "mean, sum, or rows for one loss each"},
                   {"slices", "1",
                    "run the dense layer that gives the logits, and the loss, in so many slices of rows"}},
    .build = [](const LayerCall& layer) -> Tensors {
      const int form = layer.has("reduction") ? layer.choice("reduction", {"mean", "sum", "rows"}) : 2;
      const Tensor rows =
          layer.positive("slices") > 1
              ? sliced_cross_entropy_rows(layer.input(0), layer.input(1), layer.positive("slices"))
              : softmax_cross_entropy_rows(layer.input(0), layer.input(1));
      if (form == 2) return {rows};
      return {reduce(form == 0 ? Reduction::Mean : Reduction::Sum, rows, Dims::iota(rows.rank()))};
    },
});

const RegisterLayer kOneHotLayer({
    .name = "one_hot",
    .summary = "A row for each id, with 1 at that position and 0 elsewhere.",
    .parameters = {{"num_classes", "", "the length of a row"}, {"axis", "-1", "where the new axis goes"}},
    .build =
        [](const LayerCall& layer) {
          limit_indices(layer.input(), layer.positive("num_classes"));
          return Tensors{
              one_hot(layer.input(), layer.positive("num_classes"), layer.dtype, layer.integer("axis"))};
        },
});

}  // namespace

Tensor softmax_cross_entropy_rows(Tensor logits, Tensor labels) {
  if (logits.rank() == 0 || !is_float(logits.dtype())) {
    refuse("the logits must be floats with an axis of classes, not {}", to_string(logits.type()));
  }
  const int axis = logits.rank() - 1;
  const Dims rows = logits.shape().erased(axis);
  const Dims column = rows.inserted(axis, 1);
  if (labels.dtype() == DType::Int32 && (labels.shape() == rows || labels.shape() == column)) {
    limit_indices(labels, logits.shape().back());
    labels = reshape(labels, column);
  } else if (!is_float(labels.dtype()) || labels.shape() != logits.shape()) {
    refuse("the labels for logits {} must be floats of that shape or int32{}, not {}",
           to_string(logits.type()), to_string(rows), to_string(labels.type()));
  }
  return reshape(emit<CrossEntropy>({logits, labels}), rows);
}

Tensor softmax_cross_entropy(Tensor logits, Tensor labels) {
  const Tensor rows = softmax_cross_entropy_rows(logits, labels);
  return reduce(Reduction::Mean, rows, Dims::iota(rows.rank()));
}

Tensor softmax_cross_entropy_gradient(Tensor logits, Tensor labels, Tensor d_rows) {
  const auto op = std::make_shared<CrossEntropy>();
  const Tensors outputs = logits.graph->add(op, {logits, labels});
  return op->gradient({{logits, labels}, outputs, {reshape(d_rows, outputs[0].shape())}, {true, false}})[0];
}

Tensor logits_of(Graph& graph, const Node& node) {
  const std::string op = node.op->name();
  const bool takes_logits = op == "softmax_cross_entropy" || op == "softmax" || op == "log_softmax";
  return takes_logits ? graph.tensor(node.inputs[0]) : logits_of_sliced(graph, node);
}

Tensor one_hot(Tensor ids, Index depth, DType dtype, Index axis, double on, double off) {
  if (ids.dtype() != DType::Int32) refuse("one_hot takes int32 ids, not {}", to_string(ids.type()));
  const int position = normalize_axis(axis, ids.rank() + 1);
  const Tensor classes =
      reshape(iota(*ids.graph, depth), Dims::filled(ids.rank() + 1, 1).with(position, depth));
  const Expr formula = select(call(Fn::Equal, Expr::operand(0), Expr::operand(1)), on, off);
  return map("one_hot", {expand_dims(ids, position), classes}, MapResults{{formula, dtype}})[0];
}

}  // namespace tilesim::kernels
