#include "graph/value.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/scan/scan.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Unlike a slice for each element, its gradient is one stack, not a sum of padded tensors.
class Unstack : public Op {
 public:
  std::string name() const override { return "unstack"; }
  bool is_view() const override { return true; }

  Types infer(const Types& inputs) const override {
    return Types(inputs[0].shape[0], {inputs[0].dtype, inputs[0].shape.with(0, 1)});
  }

  Tensors gradient(const Backward& backward) const override {
    return {join_row_gradients(backward.output_gradients, backward.outputs[0])};
  }

  Values lower(const Lowering& lowering) const override {
    Values parts;
    for (Index at = 0; at < std::ssize(lowering.outputs); ++at)
      parts.push_back(lowering.inputs[0].sliced(0, at, 1));
    return parts;
  }
};

/// Well above the lengths that fit a chip unrolled.
constexpr Index kMostUnrolledTurns = 2048;

}  // namespace

ScanOutputs unroll(const ScanInputs& inputs, const ScanBody& body, bool reverse) {
  const Index count = inputs.sequences.front().shape()[0];
  if (count > kMostUnrolledTurns)
    refuse("at most {} steps can be unrolled, not {}", kMostUnrolledTurns, count);
  std::vector<Tensors> elements;
  for (const Tensor& sequence : inputs.sequences)
    elements.push_back(sequence.graph->add(std::make_shared<Unstack>(), {sequence}));
  ScanOutputs outputs{inputs.states};
  std::vector<Tensors> parts;
  for (Index turn = 0; turn < count; ++turn) {
    const Index at = reverse ? count - 1 - turn : turn;
    ScanInputs own{outputs.states, {}, inputs.constants};
    for (const Tensors& sequence : elements) own.sequences.push_back(squeeze(sequence[at], 0));
    const ScanOutputs results = body(own);
    outputs.states = results.states;
    parts.resize(results.sequences.size(), Tensors(count));
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i][at] = results.sequences[i];
    for (std::size_t i = 0; i < outputs.sums.size(); ++i) outputs.sums[i] = outputs.sums[i] + results.sums[i];
    if (turn == 0) outputs.sums = results.sums;
  }
  for (const Tensors& sequence : parts) outputs.sequences.push_back(stack(sequence, 0));
  return outputs;
}

}  // namespace tilesim::kernels
