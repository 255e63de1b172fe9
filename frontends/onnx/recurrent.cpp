// ONNX's recurrent ops as the optimised ones, which take Keras's weights.
#include "kernels/recurrent/recurrent.hpp"

#include "base/suggest.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/import/steps.hpp"
#include "frontends/onnx/onnx.hpp"

namespace tilesim::frontends {
namespace {

/// Each with the number of its activations.
enum class OnnxCell { Simple = 1, Gru, Lstm };

enum RecurrentInput { kSequence, kKernel, kRecurrentKernel, kBias, kLengths, kFirstState };

/// One direction's part of an input, with its gates in Keras's order.
Tensor gates_of(Tensor stacked, OnnxCell kind) {
  if (kind != OnnxCell::Lstm) return stacked;
  const Tensors iofc = split_evenly(stacked, 0, 4);
  return kernels::concat({iofc[0], iofc[2], iofc[3], iofc[1]}, 0);
}

Tensor part_for(Tensor x, Index axis, Index direction) { return squeeze(slice(x, axis, direction, 1), axis); }

kernels::RecurrentWeights weights_of(NodeCall& node, OnnxCell kind, Index direction, bool reset_after) {
  const auto matrix = [&](int position) {
    return transpose(gates_of(part_for(node.input(position), 0, direction), kind), {1, 0});
  };
  kernels::RecurrentWeights weights{matrix(kKernel), matrix(kRecurrentKernel)};
  if (node.has_input(kBias)) {
    const Tensors halves = split_evenly(part_for(node.input(kBias), 0, direction), 0, 2);
    weights.bias = reset_after ? stack(halves, 0) : gates_of(halves[0] + halves[1], kind);
  }
  for (int position = kFirstState; position < kFirstState + (kind == OnnxCell::Lstm ? 2 : 1); ++position) {
    const Tensor states = node.optional_input(position);
    weights.initial_states.push_back(states ? part_for(states, node.integer("layout", 0), direction)
                                            : states);
  }
  return weights;
}

void read_activations(NodeCall& node, OnnxCell kind, Index direction, kernels::RecurrentOptions& options) {
  if (!node.has("activations")) return;
  const Index each = static_cast<Index>(kind);
  std::vector<std::string> names = node.attribute("activations").texts;
  for (std::string& name : names) {
    name = fold_spelling(name);
    if (name != "sigmoid" && name != "tanh" && name != "relu") node.reject("activations");
  }
  const Index first = direction * each;
  if (std::ssize(names) < first + each || (each == 3 && names[first + 1] != names[first + 2]))
    node.reject("activations");
  options.recurrent_activation = names[first];
  options.activation = names[first + each - 1];
}

template <OnnxCell kind>
Tensors recurrent_layer(NodeCall& node) {
  const bool batch_first = node.flag("layout");
  const int order = node.choice("direction", {"forward", "reverse", "bidirectional"});
  if (node.flag("input_forget")) node.reject("input_forget");
  const Tensor x = transpose(node.input(kSequence), batch_first ? Dims{0, 1, 2} : Dims{1, 0, 2});
  std::vector<Tensors> results(kind == OnnxCell::Lstm ? 3 : 2);
  for (Index direction = 0; direction < (order == 2 ? 2 : 1); ++direction) {
    kernels::RecurrentOptions options{
        .go_backwards = order == 1 || direction == 1,
        .reset_after = kind == OnnxCell::Gru && node.flag("linear_before_reset")};
    read_activations(node, kind, direction, options);
    const kernels::RecurrentWeights weights = weights_of(node, kind, direction, options.reset_after);
    const Index units = weights.recurrent_kernel.shape()[0];
    if (node.integer("hidden_size", units) != units) node.reject("hidden_size");
    const Tensor lengths = node.optional_input(kLengths);
    const kernels::RecurrentResult result =
        kind == OnnxCell::Simple ? simple_recurrent(node, x, weights, options, lengths)
                                 : recurrent(kind == OnnxCell::Lstm ? CellKind::Lstm : CellKind::Gru, x,
                                             weights, options, lengths);
    results[0].push_back(result.sequence);
    for (std::size_t state = 1; state < results.size(); ++state)
      results[state].push_back(result.states[state - 1]);
  }
  Tensors outputs{transpose(stack(results[0], 2), batch_first ? Dims{0, 1, 2, 3} : Dims{1, 2, 0, 3})};
  for (std::size_t state = 1; state < results.size(); ++state)
    outputs.push_back(stack(results[state], batch_first ? 1 : 0));
  return outputs;
}

}  // namespace

void add_onnx_recurrent(Dialect& ops) {
  ops.add("LSTM", recurrent_layer<OnnxCell::Lstm>);
  ops.add("RNN", recurrent_layer<OnnxCell::Simple>);
  ops.add("GRU", recurrent_layer<OnnxCell::Gru>);
}

}  // namespace tilesim::frontends
