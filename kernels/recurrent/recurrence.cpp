#include "kernels/recurrent/recurrence.hpp"

#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/scan/scan.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

struct RecurrenceSpec {
  CellPtr cell;
  int states = 0;
  bool has_lengths = false;
  bool reverse = false;
  bool recompute = false;
  bool saves = false;  ///< The saved sequences follow the other outputs.
};

void append(Tensors& tensors, const Tensors& more) {
  tensors.insert(tensors.end(), more.begin(), more.end());
}

Tensor as_rows(Tensor sequence) { return reshape(sequence, {-1, sequence.shape().back()}); }

Tensors as_rows(Tensors sequences) {
  for (Tensor& sequence : sequences) sequence = as_rows(sequence);
  return sequences;
}

/// With lengths, a turn's last sequence says which rows are valid.
GateWork work_of(const RecurrenceSpec& spec, const ScanInputs& turn, bool fused) {
  return {turn.states[0].shape()[1], spec.has_lengths ? turn.sequences.back() : Tensor{}, fused};
}

ScanOutputs step_forward(const RecurrenceSpec& spec, const ScanInputs& turn, Tensor z, bool fused) {
  const Cell::Stepped stepped =
      spec.cell->forward({turn.states, z, turn.constants, work_of(spec, turn, fused), spec.saves});
  ScanOutputs outputs{stepped.states, {stepped.states[0]}};
  append(outputs.sequences, stepped.saved);
  return outputs;
}

/// The sequences are dy, those that were saved, and the earlier h if the cell reads it.
ScanOutputs step_backward(const RecurrenceSpec& spec, const ScanInputs& turn) {
  const auto saved_end = turn.sequences.begin() + 1 + spec.cell->saved_count();
  const Cell::SteppedBack stepped = spec.cell->backward({turn.states,
                                                         turn.sequences[0],
                                                         {turn.sequences.begin() + 1, saved_end},
                                                         spec.cell->reads_earlier_h() ? *saved_end : Tensor{},
                                                         turn.constants,
                                                         work_of(spec, turn, true)});
  return {stepped.gradients, stepped.kept};
}

/// Only the products with h depend on the step before, so the others are each one large product outside the
/// loop.
class Recurrence : public Op {
 public:
  explicit Recurrence(RecurrenceSpec spec) : spec_(std::move(spec)) {}

  std::string name() const override { return spec_.cell->name(); }

  Types infer(const Types& inputs) const override {
    const TensorType& state = inputs[kFirstState];
    const TensorType sequence{state.dtype, state.shape.inserted(0, inputs[0].shape[0])};
    Types outputs{sequence};
    outputs.insert(outputs.end(), spec_.states, state);
    if (spec_.saves) outputs.insert(outputs.end(), spec_.cell->saved_count(), sequence);
    return outputs;
  }

  Index flops(const Types& inputs, const Types& outputs) const override {
    const Dims& x = inputs[0].shape;
    return checked_mul(2 * x[0] * x[1], checked_mul(x[2] + outputs[0].shape[2], inputs[1].shape[1]));
  }

  bool is_kernel(const Types& inputs, int input) const override {
    return input == 1 || (input >= kFirstState + spec_.states && inputs[input].shape.size() == 2);
  }

  Index turns(const Types& inputs) const override { return inputs[0].shape[0]; }

  std::optional<Tensors> generic_form(const Tensors& tensors) const override {
    const RecurrenceInputs inputs = unpacked(tensors);
    const auto body = [&](const ScanInputs& turn) {
      return step_forward(spec_, turn, matmul(turn.sequences[0], inputs.kernel) + inputs.bias, false);
    };
    return packed(
        unroll({inputs.states, with_valid({inputs.x}, inputs), inputs.weights}, body, spec_.reverse));
  }

  std::optional<Tensors> decompose(const Tensors& tensors) const override {
    const RecurrenceInputs inputs = unpacked(tensors);
    const Tensor z = matmul(inputs.x, inputs.kernel) + inputs.bias;
    const auto body = [spec = spec_](const ScanInputs& turn) {
      return step_forward(spec, turn, turn.sequences[0], true);
    };
    return packed(
        scan(name(), {inputs.states, with_valid({z}, inputs), inputs.weights}, body, spec_.reverse));
  }

  Tensors gradient(const Backward& backward) const override {
    const RecurrenceInputs inputs = unpacked(backward.inputs);
    const Tensors saved = saved_sequences(backward);
    const Tensor earlier_h = one_step_earlier(backward.outputs[0], inputs.states[0]);
    const ScanOutputs back = run_backward(backward, inputs, saved, earlier_h);

    const Tensor dz = back.sequences[0];
    Tensors gradients{matmul(dz, inputs.kernel, false, true), matmul(as_rows(inputs.x), as_rows(dz), true),
                      reduce(Reduction::Sum, dz, {0, 1}), back.states.front() + back.states.back()};
    append(gradients, {back.states.begin() + 1, back.states.end() - 1});
    append(gradients,
           spec_.cell->weight_gradients(as_rows(earlier_h), as_rows(saved), as_rows(back.sequences)));
    gradients.resize(backward.inputs.size());
    return gradients;
  }

 private:
  static constexpr int kFirstState = 3;

  RecurrenceInputs unpacked(const Tensors& all) const {
    const auto weights = all.begin() + kFirstState + spec_.states;
    return {all[0],
            all[1],
            all[2],
            {all.begin() + kFirstState, weights},
            {weights, all.end() - (spec_.has_lengths ? 1 : 0)},
            spec_.has_lengths ? all.back() : Tensor{}};
  }

  static Tensors packed(ScanOutputs outputs) {
    outputs.sequences.insert(outputs.sequences.begin() + 1, outputs.states.begin(), outputs.states.end());
    return outputs.sequences;
  }

  static Tensors with_valid(Tensors sequences, const RecurrenceInputs& inputs) {
    if (inputs.valid) sequences.push_back(inputs.valid);
    return sequences;
  }

  /// Inference saves nothing. So the forward node learns to save only now, unless it is to run a second time.
  Tensors saved_sequences(const Backward& backward) const {
    Graph& graph = *backward.inputs[0].graph;
    RecurrenceSpec saving = spec_;
    saving.saves = true;
    const Tensors outputs = graph.add(std::make_shared<Recurrence>(saving), backward.inputs);
    Tensors saved(outputs.begin() + 1 + spec_.states, outputs.end());
    if (spec_.recompute) return saved;
    Node& forward = *std::ranges::find(graph.nodes(), ids_of(backward.outputs), &Node::outputs);
    forward.op = graph.nodes().back().op;
    for (const Tensor& sequence : saved) forward.outputs.push_back(sequence.id);
    graph.nodes().pop_back();
    return saved;
  }

  Tensor one_step_earlier(Tensor sequence, Tensor initial) const {
    const Index steps = sequence.shape()[0];
    const Tensor first = expand_dims(initial, 0);
    if (steps == 1) return first;
    const Tensor rest = slice(sequence, 0, spec_.reverse ? 1 : 0, steps - 1);
    return concat(spec_.reverse ? Tensors{rest, first} : Tensors{first, rest}, 0);
  }

  ScanOutputs run_backward(const Backward& backward, const RecurrenceInputs& inputs, const Tensors& saved,
                           Tensor earlier_h) const {
    Graph& graph = *inputs.x.graph;
    const auto gradient_of = [&](int output) {
      return backward.output_gradients[output] ? backward.output_gradients[output]
                                               : fill(graph, backward.outputs[output].type(), 0);
    };
    ScanInputs loop{{}, {gradient_of(0)}};
    for (int state = 1; state <= spec_.states; ++state) loop.states.push_back(gradient_of(state));
    loop.states.push_back(fill(graph, inputs.states[0].type(), 0));
    append(loop.sequences, saved);
    if (spec_.cell->reads_earlier_h()) loop.sequences.push_back(earlier_h);
    loop.sequences = with_valid(loop.sequences, inputs);
    for (const Tensor& weight : inputs.weights) {
      if (weight.rank() == 2) loop.constants.push_back(transpose(weight, {1, 0}));
    }
    const auto body = [spec = spec_](const ScanInputs& turn) { return step_backward(spec, turn); };
    return scan(name() + "_gradient", loop, body, !spec_.reverse);
  }

  RecurrenceSpec spec_;
};

}  // namespace

Tensors recurrence(const CellPtr& cell, const RecurrenceInputs& inputs, const RecurrentOptions& options) {
  Tensors all{inputs.x, inputs.kernel, inputs.bias};
  append(all, inputs.states);
  append(all, inputs.weights);
  if (inputs.valid) all.push_back(inputs.valid);
  const RecurrenceSpec spec{cell, static_cast<int>(inputs.states.size()), static_cast<bool>(inputs.valid),
                            options.go_backwards, options.recompute};
  return inputs.x.graph->add(std::make_shared<Recurrence>(spec), all);
}

}  // namespace tilesim::kernels
