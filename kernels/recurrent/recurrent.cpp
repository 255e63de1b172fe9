#include "kernels/recurrent/recurrence.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Zeros for none.
Tensor checked_part(const char* what, Tensor tensor, Tensor x, const Dims& shape) {
  if (!tensor) return fill(*x.graph, {x.dtype(), shape}, 0);
  if (tensor.shape() != shape || tensor.dtype() != x.dtype()) {
    refuse("for an input of {}, {} must be {}, not {}", to_string(x.type()), what,
           to_string(TensorType{x.dtype(), shape}), to_string(tensor.type()));
  }
  return tensor;
}

Tensor valid_steps(Tensor lengths, Index batch, Index steps) {
  if (lengths.dtype() != DType::Int32 || lengths.shape().product() != batch)
    refuse("the lengths must be int32[{}], not {}", batch, to_string(lengths.type()));
  return apply(Fn::Less, {reshape(iota(*lengths.graph, steps), {steps, 1, 1}), reshape(lengths, {batch, 1})});
}

/// Gives the cell's weights and the bias of z.
void arrange_gru_weights(Tensor recurrent_kernel, bool reset_after, RecurrenceInputs& inputs) {
  const Index units = recurrent_kernel.shape()[0];
  if (!reset_after) {
    inputs.weights = {slice(recurrent_kernel, 1, 0, 2 * units), slice(recurrent_kernel, 1, 2 * units, units)};
    return;
  }
  // The reset gate scales only the candidate's recurrent bias; the other two join the input's.
  const Tensor recurrent_bias = squeeze(slice(inputs.bias, 0, 1, 1), 0);
  inputs.weights = {recurrent_kernel, slice(recurrent_bias, 0, 2 * units, units)};
  const Tensor of_gates = pad(slice(recurrent_bias, 0, 0, 2 * units), {0}, {units});
  inputs.bias = squeeze(slice(inputs.bias, 0, 0, 1), 0) + of_gates;
}

}  // namespace

RecurrentResult recurrent(CellKind kind, Tensor x, const RecurrentWeights& weights,
                          const RecurrentOptions& options, Tensor lengths) {
  if (x.rank() != 3 || !is_float(x.dtype()) || x.shape().product() == 0)
    refuse("a recurrent layer takes floats of [batch, steps, features], not {}", to_string(x.type()));
  if (weights.recurrent_kernel.rank() != 2)
    refuse("the recurrent kernel must be a matrix, not {}", to_string(weights.recurrent_kernel.type()));
  const bool is_lstm = kind == CellKind::Lstm;
  const Index batch = x.shape()[0];
  const Index units = weights.recurrent_kernel.shape()[0];
  const Index columns = (is_lstm ? 4 : 3) * units;
  RecurrenceInputs inputs{
      .x = transpose(x, {1, 0, 2}),
      .kernel = checked_part("the kernel", weights.kernel, x, {x.shape()[2], columns}),
      .bias = checked_part("the bias", weights.bias, x,
                           !is_lstm && options.reset_after ? Dims{2, columns} : Dims{columns}),
      .states = weights.initial_states,
      .weights = {checked_part("the recurrent kernel", weights.recurrent_kernel, x, {units, columns})},
      .valid = lengths ? valid_steps(lengths, batch, x.shape()[1]) : Tensor{}};
  inputs.states.resize(is_lstm ? 2 : 1);
  for (Tensor& state : inputs.states) state = checked_part("an initial state", state, x, {batch, units});
  if (!is_lstm) arrange_gru_weights(weights.recurrent_kernel, options.reset_after, inputs);

  const Tensors outputs = recurrence(is_lstm ? lstm_cell(options) : gru_cell(options), inputs, options);
  const Tensor sequence =
      lengths ? map("select", {outputs[0], inputs.valid}, select(Expr::operand(1), Expr::operand(0), 0))
              : outputs[0];
  return {transpose(sequence, {1, 0, 2}), {outputs.begin() + 1, outputs.end()}};
}

RecurrentResult bidirectional(CellKind kind, Tensor x, const RecurrentWeights& forward,
                              const RecurrentWeights& backward, RecurrentOptions options, Tensor lengths) {
  options.go_backwards = false;
  RecurrentResult both = recurrent(kind, x, forward, options, lengths);
  options.go_backwards = true;
  const RecurrentResult second = recurrent(kind, x, backward, options, lengths);
  both.sequence = concat({both.sequence, second.sequence}, 2);
  both.states.insert(both.states.end(), second.states.begin(), second.states.end());
  return both;
}

}  // namespace tilesim::kernels
