#pragma once

#include <nlohmann/json.hpp>

#include "frontends/import/source_graph.hpp"

// The parts of a layer's entry in a config, as Keras 2 and 3 write them.
namespace tilesim::frontends {

using KerasJson = nlohmann::json;

/// Its class. An op of keras.ops, or TensorFlow's like it, is "ops.Class", and a user's class "Custom>Class".
std::string op_of(const KerasJson& layer);
std::string layer_name(const KerasJson& layer);
bool is_model(const KerasJson& layer);

/// "MaxPooling2D" gives "max_pooling2d".
std::string snake_case(const std::string& name);

void add_attributes(const KerasJson& config, const std::string& prefix, SourceNode& node);

/// From an input layer's config, or a first layer's.
SourceNode keras_input_node(const std::string& name, const KerasJson& config);

}  // namespace tilesim::frontends
