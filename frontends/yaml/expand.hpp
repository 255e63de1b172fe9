#pragma once

#include <string>
#include <vector>

#include "frontends/yaml/scope.hpp"
#include "graph/graph.hpp"

namespace tilesim::frontends {

/// One layer after repeats, blocks, conditions and expressions are gone. All names are full ones.
struct FlatLayer {
  /// With no op, it only gives its input another name: that of a block's use, or of a skipped layer.
  graph::Layer layer;
  std::vector<std::string> inputs;
  bool inputs_are_implied = false;  ///< It reads the layer before it, if there is one.
  std::vector<Field> arguments;
};

struct FlatModel {
  std::vector<FlatLayer> layers;
  std::vector<std::string> outputs;
  std::string loss;  ///< The full name of the given one.
};

inline constexpr Index kMostLayers = 100'000;
inline constexpr Index kMostRepeats = 10'000;
inline constexpr int kDeepestBlocks = 16;

/// Expands the `layers` of a model file. `overrides` are the --set layers.NAME.ARG values, and `loss` is the
/// name of one as the user wrote it, if any.
FlatModel expand_layers(const Field& document, const Scope& parameters, const std::vector<Field>& overrides,
                        const Field& loss);

}  // namespace tilesim::frontends
