#pragma once

#include "frontends/import/node_call.hpp"

// What the rules for Keras's layers share.
namespace tilesim::frontends {

/// The type of the layer's policy, as it is simulated.
DType compute_type(NodeCall& layer);

/// The tensors in an argument of the call, by its position or its name; none if it has none. Floats are cast
/// to the layer's type.
Tensors tensors_given(NodeCall& layer, int position, const std::string& name);
/// Null if it has none.
Tensor tensor_given(NodeCall& layer, int position, const std::string& name);
/// The masks that those tensors carry.
Tensors masks_carried(NodeCall& layer, int position, const std::string& name);
/// The tensors of the first argument, of which there is at least one.
Tensors first_inputs(NodeCall& layer);
Tensor first_input(NodeCall& layer);
Tensor float_input(NodeCall& layer);
/// The mask that the call names, or else the one that the first input carries, or none.
Tensor input_mask(NodeCall& layer);

/// A number or an array of the config, as a tensor.
Tensor constant_given(NodeCall& layer, const std::string& key, DType dtype);

/// Whether this call runs as in training.
bool trains(NodeCall& layer);

/// Applies the activation that the key names.
Tensor activated(NodeCall& layer, Tensor x, const std::string& key = "activation");
Tensor activated(Tensor x, const std::string& name, Index keras_version);
/// With the weight `bias` along the last axis, if the layer has one.
Tensor biased(NodeCall& layer, Tensor y);

/// The weight OWNER/`role`, which the layer's first call makes. The default initialiser is Glorot's.
Tensor keras_weight(NodeCall& layer, const std::string& role, const Dims& shape,
                    const std::optional<graph::Initializer>& initializer = {});
/// Applies `trainable`, and the saved values or the initialisers, to the weights from the tensor `first` on.
void set_up_keras_weights(NodeCall& layer, graph::TensorId first);

/// Builds an op of the model file, with the arguments that the config has for it.
Tensors as_op(NodeCall& layer, const std::string& op, const Tensors& inputs,
              std::map<std::string, graph::Argument> arguments = {});

enum class Mask { Dropped, Passed };

void begin_keras_layer(NodeCall& layer);

template <auto build, Mask mask>
Tensors keras_layer(NodeCall& layer) {
  const int first_tensor = layer.graph().tensor_count();
  begin_keras_layer(layer);
  Tensors results{build(layer)};
  set_up_keras_weights(layer, first_tensor);
  if (mask == Mask::Passed) layer.set_mask(0, input_mask(layer));
  return results;
}

/// `build` gives one tensor or several.
template <auto build, Mask mask = Mask::Dropped>
void add_layers(Dialect& layers, std::string_view classes) {
  layers.add(classes, keras_layer<build, mask>, OpRule::Depends::OnRun);
}

}  // namespace tilesim::frontends
