#pragma once

#include <functional>

#include "frontends/import/stored_tensor.hpp"

namespace tilesim::frontends {

/// Where a layer's weights lie, in the terms of both formats.
struct WeightPlace {
  enum class Direction { Both, Forward, Backward };

  std::string group;      ///< In a .keras file, by class: "layers/functional/layers/dense_1".
  std::string outermost;  ///< In an .h5 file, the name of the outermost model's layer that holds it,
  std::string innermost;  ///< and if that is a model, the name of the layer itself.
  Direction direction = Direction::Both;
};

struct KerasFile {
  std::string config;   ///< JSON.
  std::string version;  ///< Of Keras, unless the config says it.
  /// In the order in which the layer makes them. Null for a file without weights.
  std::function<std::vector<StoredTensor>(const WeightPlace&)> weights;
};

KerasFile open_keras_file(const std::string& path);

}  // namespace tilesim::frontends
