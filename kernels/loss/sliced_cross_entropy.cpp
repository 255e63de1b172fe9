#include "kernels/loss/sliced_cross_entropy.hpp"

#include "kernels/loss/cross_entropy.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/scan/scan.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

struct DenseLayer {
  Tensor x;
  Tensor kernel;
  Tensor bias;

  Tensor logits() const { return matmul(x, kernel) + bias; }
};

/// Takes x [slices, rows, features], the kernel, the bias and labels [slices, rows, ...]. The backward pass
/// computes each slice's logits again.
class SlicedCrossEntropy : public Op {
 public:
  std::string name() const override { return "sliced_cross_entropy"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return {{inputs[0].dtype, inputs[0].shape.sub(0, 2)}}; }

  Index flops(const Types& inputs, const Types& outputs) const override {
    return checked_mul(outputs[0].shape.product() * inputs[1].shape[1], 2 * inputs[1].shape[0] + 6);
  }

  std::optional<Tensors> generic_form(const Tensors& inputs) const override {
    return Tensors{
        softmax_cross_entropy_rows(DenseLayer{inputs[0], inputs[1], inputs[2]}.logits(), inputs[3])};
  }

  std::optional<Tensors> decompose(const Tensors& inputs) const override {
    const auto body = [](const ScanInputs& turn) {
      return ScanOutputs{
          .sequences = {softmax_cross_entropy_rows(dense_of(turn).logits(), turn.sequences[1])}};
    };
    return scan(name(), {{}, {inputs[0], inputs[3]}, {inputs[1], inputs[2]}}, body).sequences;
  }

  Tensors gradient(const Backward& backward) const override {
    const Tensors& inputs = backward.inputs;
    if (backward.wanted[3]) refuse("the labels have no gradient when the loss runs in slices");
    const ScanOutputs results = scan(
        name() + "_gradient",
        {{}, {inputs[0], inputs[3], backward.output_gradients[0]}, {inputs[1], inputs[2]}}, slice_gradient);
    return {results.sequences[0], results.sums[0], results.sums[1], {}};
  }

 private:
  static DenseLayer dense_of(const ScanInputs& turn) {
    return {turn.sequences[0], turn.constants[0], turn.constants[1]};
  }

  static ScanOutputs slice_gradient(const ScanInputs& turn) {
    const DenseLayer dense = dense_of(turn);
    const Tensor logits = dense.logits();
    const Tensor d_logits = softmax_cross_entropy_gradient(logits, turn.sequences[1], turn.sequences[2]);
    return {.sequences = {matmul(d_logits, dense.kernel, false, true)},
            .sums = {matmul(dense.x, d_logits, true), reduce(Reduction::Sum, d_logits, {0})}};
  }
};

/// The inputs of the node that computes the tensor, if its op has this name.
Tensors inputs_of_maker(Tensor tensor, const std::string& op) {
  for (const Node& node : tensor.graph->nodes()) {
    if (node.outputs == std::vector{tensor.id} && node.op->name() == op)
      return tensor.graph->tensors(node.inputs);
  }
  return {};
}

DenseLayer dense_behind(Tensor logits) {
  const Tensors sum = inputs_of_maker(logits, "add");
  const bool has_bias = !sum.empty() && sum[1].shape() == Dims{logits.shape().back()};
  const Tensor product = has_bias ? sum[0] : logits;
  // A table that is tied in parts gives a product for each.
  Tensors parts = inputs_of_maker(product, "concat");
  if (parts.empty()) parts = {product};
  Tensor x;
  for (Tensor& part : parts) {
    const Tensors factors = inputs_of_maker(part, "matmul");
    if (factors.empty() || factors[1].rank() != 2 || (x && x != factors[0]) ||
        part.shape().erased(part.rank() - 1) != logits.shape().erased(logits.rank() - 1))
      refuse("to run in slices, the logits must come straight from a dense layer without an activation");
    x = factors[0];
    part = factors[1];
  }
  return {x, concat(parts, 1),
          has_bias ? sum[1] : fill(*logits.graph, {logits.dtype(), {logits.shape().back()}}, 0)};
}

}  // namespace

Tensor sliced_cross_entropy_rows(Tensor logits, Tensor labels, Index slices) {
  // This checks the labels. Nothing reads it, so it is not compiled.
  const Dims rows = softmax_cross_entropy_rows(logits, labels).shape();
  if (rows.product() % slices != 0)
    refuse("{} slices do not divide the {} rows of the logits", slices, rows.product());
  const DenseLayer dense = dense_behind(logits);
  const Dims sliced{slices, rows.product() / slices, -1};
  return reshape(
      emit<SlicedCrossEntropy>({reshape(dense.x, sliced), dense.kernel, dense.bias, reshape(labels, sliced)}),
      rows);
}

Tensor logits_of_sliced(Graph& graph, const Node& node) {
  if (dynamic_cast<const SlicedCrossEntropy*>(node.op.get()) == nullptr) return {};
  const Tensors inputs = graph.tensors(node.inputs);
  return DenseLayer{inputs[0], inputs[1], inputs[2]}.logits();
}

}  // namespace tilesim::kernels
