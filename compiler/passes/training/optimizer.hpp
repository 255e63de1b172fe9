#pragma once

#include <map>

#include "compiler/model.hpp"

namespace tilesim::compiler {

/// Adds the nodes that update weights in place, by Keras's rules, and the state that they keep.
class Updater {
 public:
  explicit Updater(const Training& training) : training_(training) {}

  /// The gradient is still multiplied by the loss scale. The nodes take the graph's origin. `weight` is a
  /// whole weight or state tensor, which may be one replica's shard.
  void update(Tensor weight, Tensor gradient);

 private:
  Tensor moment(Tensor weight, const std::string& role) const;
  /// The learning rate with Adam's correction for the moments' start from zero.
  Tensor adam_rate(Graph& graph);

  const Training& training_;
  std::map<int, Tensor> adam_rates_;  // By stage.
};

}  // namespace tilesim::compiler
