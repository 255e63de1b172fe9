#pragma once

#include <map>

#include "compiler/model.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "tiles/target.hpp"

namespace tilesim::compiler {

/// Adds the nodes that update weights in place, by Keras's rules, and the state that they keep.
class Updater {
 public:
  Updater(const Model& model, const tiles::Target& target);

  /// The gradient is still multiplied by the loss scale. The nodes take the graph's origin. `weight` is a
  /// whole weight or state tensor, which may be one replica's shard. Returns its new value.
  Tensor update(Tensor weight, Tensor gradient);

 private:
  /// Runs a map whose inputs are the weight, its gradient, a moment for each role, and `more`.
  Tensor with_moments(const std::string& name, Tensor weight, Tensor gradient,
                      const std::vector<std::string>& roles, const Tensors& more,
                      const kernels::MapResults& results) const;
  /// The learning rate with Adam's correction for the moments' start from zero.
  Tensor adam_rate(Graph& graph);

  const Training& training_;
  bool offloads_;
  bool copies_state_;                 ///< To the tiles and back, where the placement would not.
  std::map<int, Tensor> adam_rates_;  // By stage.
};

}  // namespace tilesim::compiler
