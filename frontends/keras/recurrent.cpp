#include "frontends/import/indexing.hpp"
#include "frontends/import/selection.hpp"
#include "frontends/import/steps.hpp"
#include "frontends/keras/images.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/layer.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::frontends {
namespace {

constexpr Index kMostRecurrentUnits = Index{1} << 20;

/// x[b, ids[b, t], ...].
Tensor take_steps(Tensor x, Tensor ids) { return gather_nd(x, expand_dims(ids, -1), 1); }

Tensor zero_unless(Tensor counts, Tensor x) {
  const Tensor condition = reshape(counts, counts.shape().joined(Dims::filled(x.rank() - counts.rank(), 1)));
  return map("mask", {x, condition}, select(Expr::operand(1), Expr::operand(0), 0));
}

/// A mask may hide any steps, and the recurrent ops take lengths. So the steps that count move to the front.
class Packing {
 public:
  explicit Packing(Tensor mask) : mask_(mask), counted_(cumsum(cast(mask, DType::Int32), 1)) {}

  Tensor lengths() const { return squeeze(slice(counted_, 1, counted_.shape()[1] - 1, 1), 1); }

  Tensor pack(Tensor x) const {
    const Tensor steps = positions_along(*x.graph, mask_.shape(), 1);
    const Tensor sources = zero_unless(mask_, broadcast_to(steps, mask_.shape()));
    return take_steps(
        x, scatter_elements(fill(*x.graph, sources.type(), 0), last_counted(), sources, 1, Scattering::Add));
  }

  /// A hidden step repeats the output of the last one that was run, or gives zeros.
  Tensor unpack(Tensor sequence, bool backwards, bool repeats) const {
    if (!repeats) return zero_unless(mask_, take_steps(sequence, last_counted()));
    if (!backwards) return zero_unless(counted_, take_steps(sequence, last_counted()));
    return take_steps(sequence, map("index", {counted_, mask_}, Expr::operand(0) - Expr::operand(1)));
  }

 private:
  Tensor last_counted() const { return map("index", {counted_}, call(Fn::Max, Expr::operand(0) - 1, 0)); }

  Tensor mask_;
  Tensor counted_;  ///< Up to and with each step.
};

Tensor gate_bias(NodeCall& layer, const std::string& role, const Dims& shape) {
  if (!layer.flag("use_bias", true)) {
    layer.skip("unit_forget_bias");
    return {};
  }
  const Tensor bias = keras_weight(layer, role, shape, graph::Initializer{});
  if (layer.flag("unit_forget_bias") && !bias.info().value) {
    std::vector<float> values(shape.product());
    std::fill_n(values.begin() + shape[0] / 4, shape[0] / 4, 1.0F);
    bias.info().value =
        std::make_shared<memory::HostTensor>(memory::HostTensor::from_floats(DType::Float32, shape, values));
  }
  return bias;
}

RecurrentResult run_cell(NodeCall& layer, Tensor x, const Tensors& states, Tensor lengths) {
  if (x.rank() != 3) refuse("the input must be [batch, steps, features], not {}", to_string(x.type()));
  const std::string& op = layer.node().op;
  const Index units = layer.integer("units");
  if (units > kMostRecurrentUnits || units < 1) layer.reject("units");
  const auto function = [&](const std::string& key, const std::string& usual) {
    const std::string name = layer.text(key, usual);
    return name == "hard_sigmoid" && layer.version() < 3 ? "hard_sigmoid_keras2" : name;
  };
  const RecurrentOptions options{function("activation", "linear"), function("recurrent_activation", "linear"),
                                 layer.flag("go_backwards"), op == "GRU" && layer.flag("reset_after")};
  const Index columns = units * (op == "LSTM" ? 4 : op == "GRU" ? 3 : 1);
  const std::string cell = op == "SimpleRNN" ? "simple_rnn_cell/" : "";
  const RecurrentWeights weights{
      keras_weight(layer, cell + "kernel", {x.shape()[2], columns}),
      keras_weight(layer, cell + "recurrent_kernel", {units, columns},
                   graph::Initializer{graph::Initializer::Kind::Orthogonal}),
      gate_bias(layer, cell + "bias", options.reset_after ? Dims{2, columns} : Dims{columns}), states};
  if (op == "SimpleRNN") return simple_recurrent(layer, x, weights, options, lengths);
  return recurrent(op == "LSTM" ? CellKind::Lstm : CellKind::Gru, x, weights, options, lengths);
}

RecurrentResult run_convolutional_cell(NodeCall& layer, Tensor x, const Tensors& given, Tensor lengths) {
  if (has_channels_first_format(layer)) layer.reject("data_format");
  if (x.rank() < 4)
    refuse("the input must be [batch, steps, space..., channels], not {}", to_string(x.type()));
  const Tensor frames = reshape(x, x.shape().erased(0).with(0, -1));
  const Slides slides = keras_slides(layer, frames, "kernel_size");
  const Dims sizes = layer.dims("kernel_size");
  const Index filters = layer.integer("filters");
  if (filters > kMostRecurrentUnits || filters < 1) layer.reject("filters");
  Tensor gates = convolve(
      frames, keras_weight(layer, "kernel", sizes.joined({x.shape().back(), 4 * filters})), slides, 1);
  const Tensor kernel = keras_weight(layer, "recurrent_kernel", sizes.joined({filters, 4 * filters}));
  if (const Tensor bias = gate_bias(layer, "bias", {4 * filters})) gates = gates + bias;
  const Dims state = gates.shape().with(0, x.shape()[0]).with(gates.rank() - 1, filters);
  Slides same;
  for (int axis = 0; axis < sizes.size(); ++axis)
    same.push_back(graph::Slide{sizes[axis]}.with_same_padding(state[axis + 1]));
  const Step step = [same, version = layer.version(), of_cell = layer.text("activation", "linear"),
                     of_gates = layer.text("recurrent_activation", "linear")](
                        Tensor input, const Tensors& states, const Tensors& kernels) {
    const Tensors parts = split_evenly(input + convolve(states[0], kernels[0], same, 1), -1, 4);
    const auto gate = [&](int part) { return activated(parts[part], of_gates, version); };
    const Tensor cell = gate(1) * states[1] + gate(0) * activated(parts[2], of_cell, version);
    return Tensors{gate(3) * activated(cell, of_cell, version), cell};
  };
  const Tensors states = given.empty() ? Tensors(2, fill(layer.graph(), {x.dtype(), state}, 0)) : given;
  return run_steps(layer, reshape(gates, gates.shape().with(0, x.shape()[1]).inserted(0, x.shape()[0])),
                   states, {kernel}, step, layer.flag("go_backwards"), lengths);
}

template <auto run>
Tensors recurrent_keras_layer(NodeCall& layer) {
  // Keras 2 lists the initial states with the input.
  Tensors states = first_inputs(layer);
  const Tensor x = cast(states.front(), compute_type(layer));
  states.erase(states.begin());
  if (states.empty()) states = tensors_given(layer, 1, "initial_state");
  const std::size_t count = layer.node().op.find("LSTM") != std::string::npos ? 2 : 1;
  if (!states.empty() && (states.size() != count || std::ranges::count(states, Tensor{}) > 0))
    refuse("it takes {} initial states or none, and got {}", count, states.size());
  const Tensor mask = input_mask(layer);
  if (mask && (x.rank() < 3 || mask.shape() != x.shape().sub(0, 2)))
    refuse("the mask {} does not suit {}", to_string(mask.shape()), to_string(x.shape()));
  const std::optional<Packing> packing = mask ? std::optional(Packing(mask)) : std::nullopt;
  const RecurrentResult result =
      run(layer, packing ? packing->pack(x) : x, states, packing ? packing->lengths() : Tensor{});
  const bool backwards = layer.flag("go_backwards");
  const bool zeroes = layer.flag("zero_output_for_mask");
  Tensors outputs{result.states[0]};
  if (layer.flag("return_sequences")) {
    outputs[0] = packing ? packing->unpack(result.sequence, backwards, !zeroes) : result.sequence;
    if (backwards) outputs[0] = reverse(outputs[0], 1);
    layer.set_mask(0, mask);
  } else if (mask && zeroes) {
    outputs[0] = zero_unless(squeeze(slice(mask, 1, backwards ? 0 : mask.shape()[1] - 1, 1), 1), outputs[0]);
  }
  if (layer.flag("return_state")) outputs.insert(outputs.end(), result.states.begin(), result.states.end());
  return outputs;
}

/// Joins what the two directions give.
Tensors bidirectional_layer(NodeCall& layer) {
  const Tensors forward = tensors_given(layer, -1, "forward");
  const Tensors backward = tensors_given(layer, -1, "backward");
  Tensors outputs{forward[0], layer.flag("return_sequences") ? reverse(backward[0], 1) : backward[0]};
  if (layer.has("merge_mode")) {
    const int mode = layer.choice("merge_mode", {"concat", "sum", "mul", "ave"});
    const Expr a = Expr::operand(0);
    const Expr b = Expr::operand(1);
    outputs = {mode == 0 ? concat(outputs, -1)
                         : map("merge", outputs,
                               mode == 1   ? a + b
                               : mode == 2 ? a * b
                                           : (a + b) * 0.5)};
  }
  for (int output = 0; output < std::ssize(outputs); ++output)
    layer.set_mask(output, masks_carried(layer, -1, "forward")[0]);
  outputs.insert(outputs.end(), forward.begin() + 1, forward.end());
  outputs.insert(outputs.end(), backward.begin() + 1, backward.end());
  return outputs;
}

}  // namespace

void add_keras_recurrent(Dialect& layers) {
  add_layers<recurrent_keras_layer<run_cell>>(layers, "GRU LSTM SimpleRNN");
  add_layers<recurrent_keras_layer<run_convolutional_cell>>(layers, "ConvLSTM1D ConvLSTM2D ConvLSTM3D");
  add_layers<bidirectional_layer>(layers, "Bidirectional");
}

}  // namespace tilesim::frontends
