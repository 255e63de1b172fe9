#include "frontends/import/steps.hpp"

#include "kernels/activations/activations.hpp"
#include "kernels/product/product.hpp"
#include "kernels/scan/scan.hpp"

namespace tilesim::frontends {
namespace {

Tensor swap_batch_and_steps(Tensor x) { return transpose(x, Dims::iota(x.rank()).with(0, 1).with(1, 0)); }

}  // namespace

RecurrentResult run_steps(NodeCall& call, Tensor x, const Tensors& states, const Tensors& weights,
                          const Step& step, bool backwards, Tensor lengths) {
  if (x.rank() < 3 || x.shape().product() == 0)
    refuse("a recurrent layer takes [batch, steps, ...], not {}", to_string(x.type()));
  ScanInputs inputs{states, {swap_batch_and_steps(x)}, weights};
  const Dims ones = Dims::filled(x.rank(), 1);
  if (lengths) {
    inputs.sequences.push_back(
        kernels::apply(Fn::Less, {reshape(iota(call.graph(), x.shape()[1]), ones.with(0, -1)),
                                  reshape(lengths, ones.with(1, x.shape()[0]))}));
  }
  const ScanBody body = [step](const ScanInputs& turn) {
    ScanOutputs next{step(turn.sequences[0], turn.states, turn.constants)};
    for (std::size_t state = 0; state < next.states.size(); ++state) {
      if (next.states[state].type() != turn.states[state].type())
        refuse("an initial state must be {}, not {}", to_string(next.states[state].type()),
               to_string(turn.states[state].type()));
      if (turn.sequences.size() > 1)
        next.states[state] =
            kernels::apply(Fn::Select, {turn.sequences[1], next.states[state], turn.states[state]});
    }
    next.sequences = {next.states[0]};
    return next;
  };
  // A loop has no gradient.
  const ScanOutputs outputs =
      call.is_training() ? unroll(inputs, body, backwards) : scan(call.node().op, inputs, body, backwards);
  Tensor sequence = outputs.sequences[0];
  if (lengths)
    sequence = map("select", {sequence, inputs.sequences[1]}, select(Expr::operand(1), Expr::operand(0), 0));
  return {swap_batch_and_steps(sequence), outputs.states};
}

RecurrentResult simple_recurrent(NodeCall& call, Tensor x, const RecurrentWeights& weights,
                                 const RecurrentOptions& options, Tensor lengths) {
  Tensor projected = matmul(x, weights.kernel);
  if (weights.bias) projected = projected + weights.bias;
  const bool has_state = !weights.initial_states.empty() && weights.initial_states[0];
  const Tensor state =
      has_state ? weights.initial_states[0] : fill(call.graph(), {x.dtype(), projected.shape().erased(1)}, 0);
  const Step step = [activation = options.activation](Tensor input, const Tensors& states,
                                                      const Tensors& kernels) {
    return Tensors{activate(input + matmul(states[0], kernels[0]), activation)};
  };
  return run_steps(call, projected, {state}, {weights.recurrent_kernel}, step, options.go_backwards, lengths);
}

}  // namespace tilesim::frontends
