#pragma once

#include <map>

#include "sim/frontends/model.hpp"

namespace tilesim::sim {

/// Adds the nodes that update weights in place, by Keras's rules, and the state that they keep.
class Updater {
 public:
  explicit Updater(const Training& training) : training_(training) {}

  /// The gradient is still multiplied by the loss scale. The nodes take the graph's origin. `weight` is a
  /// whole weight or state tensor, which may be one replica's shard.
  void update(kernels::Tensor weight, kernels::Tensor gradient);

 private:
  kernels::Tensor moment(kernels::Tensor weight, const std::string& role) const;
  /// The learning rate with Adam's correction for the moments' start from zero.
  kernels::Tensor adam_rate(kernels::Graph& graph);

  const Training& training_;
  std::map<int, kernels::Tensor> adam_rates_;  // By stage.
};

}  // namespace tilesim::sim
