#pragma once

#include "frontends/import/node_call.hpp"

namespace tilesim::frontends {

/// Adds the weight LAYER/`role` of [space..., inputs, outputs], with Keras's default initialiser.
Tensor keras_kernel(NodeCall& layer, const std::string& role, DType dtype, const Dims& shape);

/// Applies the layer's `trainable` and initialisers to the weights from the tensor `first` on.
void set_up_keras_weights(NodeCall& layer, graph::TensorId first);

}  // namespace tilesim::frontends
