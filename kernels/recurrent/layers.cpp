#include "graph/layer.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/recurrent/recurrent.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Tensor bias_weight(const LayerCall& layer, CellKind kind, const std::string& name, Index units) {
  const DType dtype = layer.input().dtype();
  if (kind == CellKind::Gru) {
    return layer.weight(name, {dtype, layer.flag("reset_after") ? Dims{2, 3 * units} : Dims{3 * units}},
                        Initializer::constant(0));
  }
  const Tensor bias = layer.weight(name, {dtype, {4 * units}}, Initializer::constant(0));
  if (layer.flag("unit_forget_bias")) {
    std::vector<float> values(4 * units);
    std::fill_n(values.begin() + units, units, 1.0F);
    bias.info().value =
        std::make_shared<HostTensor>(HostTensor::from_floats(DType::Float32, bias.shape(), values));
  }
  return bias;
}

RecurrentWeights direction_weights(const LayerCall& layer, CellKind kind, const std::string& prefix) {
  constexpr Index kMostUnits = Index{1} << 20;
  const Index units = layer.positive("units");
  if (units > kMostUnits) layer.reject("units", fmt::format("there may be at most {}", kMostUnits));
  const Index features = layer.input().shape().back();
  const Index columns = (kind == CellKind::Lstm ? 4 : 3) * units;
  const DType dtype = layer.input().dtype();
  return {
      layer.weight(prefix + "kernel", {dtype, {features, columns}},
                   Initializer::glorot_uniform(features, columns)),
      layer.weight(prefix + "recurrent_kernel", {dtype, {units, columns}}, {Initializer::Kind::Orthogonal}),
      layer.flag("use_bias") ? bias_weight(layer, kind, prefix + "bias", units) : Tensor{}};
}

/// The inputs are x, then all initial states or none, then perhaps the int32 lengths.
Tensors build_recurrent(const LayerCall& layer, CellKind kind) {
  const Tensor x = layer.input();
  if (x.rank() != 3) refuse("the input must be [batch, steps, features], not {}", to_string(x.type()));
  const bool both = layer.flag("bidirectional");
  const RecurrentOptions options{layer.has("activation") ? layer.text("activation") : "linear",
                                 layer.text("recurrent_activation"), layer.flag("go_backwards"),
                                 kind == CellKind::Gru && layer.flag("reset_after"), layer.flag("recompute")};
  if (both && options.go_backwards)
    layer.reject("go_backwards", "a bidirectional layer already goes both ways");

  Tensors states(layer.inputs.begin() + 1, layer.inputs.end());
  Tensor lengths;
  if (!states.empty() && states.back().dtype() == DType::Int32) {
    lengths = states.back();
    states.pop_back();
    limit_indices(lengths, x.shape()[1] + 1);
  }
  const int each = kind == CellKind::Lstm ? 2 : 1;
  const int wanted = both ? 2 * each : each;
  if (!states.empty() && std::ssize(states) != wanted)
    refuse("it takes {} initial states or none, and got {}", wanted, states.size());
  states.resize(wanted);

  RecurrentWeights first = direction_weights(layer, kind, both ? "forward/" : "");
  first.initial_states = {states.begin(), states.begin() + each};
  RecurrentResult result;
  if (both) {
    RecurrentWeights second = direction_weights(layer, kind, "backward/");
    second.initial_states = {states.begin() + each, states.end()};
    result = bidirectional(kind, x, first, second, options, lengths);
  } else {
    result = recurrent(kind, x, first, options, lengths);
  }

  Tensors outputs{result.states[0]};
  if (layer.flag("return_sequences")) {
    outputs[0] = options.go_backwards ? reverse(result.sequence, 1) : result.sequence;
  } else if (both) {
    outputs[0] = concat({result.states[0], result.states[each]}, 1);
  }
  if (layer.flag("return_state")) outputs.insert(outputs.end(), result.states.begin(), result.states.end());
  return outputs;
}

std::vector<Parameter> recurrent_parameters(const Parameter& own) {
  return {{"units", "", "the width of the state"},
          {"activation", "tanh", "of the candidate"},
          {"recurrent_activation", "sigmoid", "of the gates"},
          {"use_bias", "true", "whether a bias is added"},
          own,
          {"return_sequences", "false", "give h at every step, not only the last"},
          {"return_state", "false", "also give the final states, as NAME:1 and so on"},
          {"go_backwards", "false", "start from the last step; the sequence comes out reversed"},
          {"bidirectional", "false", "run both ways, and join the results"},
          {"recompute", "false", "run the steps again in the backward pass, rather than keep their gates"}};
}

const RegisterLayer kLstmLayer({
    .name = "lstm",
    .summary =
        "Long short-term memory. Inputs: x, then perhaps the initial h and c, then perhaps int32 lengths.",
    .most_inputs = 6,
    .parameters = recurrent_parameters({"unit_forget_bias", "true", "start the forget gate's bias at 1"}),
    .build = [](const LayerCall& layer) { return build_recurrent(layer, CellKind::Lstm); },
});

const RegisterLayer kGruLayer({
    .name = "gru",
    .summary = "Gated recurrent unit. Inputs: x, then perhaps the initial h, then perhaps int32 lengths.",
    .most_inputs = 4,
    .parameters = recurrent_parameters({"reset_after", "true", "apply the reset gate after the product"}),
    .build = [](const LayerCall& layer) { return build_recurrent(layer, CellKind::Gru); },
});

}  // namespace
}  // namespace tilesim::kernels
