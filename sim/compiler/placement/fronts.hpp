#pragma once

#include <map>

#include "kernels/core/op.hpp"
#include "sim/compiler/placement/placement.hpp"

namespace tilesim::sim {

using Front = std::vector<kernels::Variant>;

/// Ops' trade-offs of cycles against temporary memory, each planned once.
class Fronts {
 public:
  /// Plans the graph's own nodes, on all cores.
  explicit Fronts(const PlacementJob& job);

  /// Empty for an op with nothing to choose.
  const Front& of(const kernels::Op& op, const kernels::Types& inputs, const kernels::Types& outputs);
  const Front& of(const kernels::Node& node);

 private:
  const PlacementJob& job_;
  std::map<std::string, Front> planned_;
};

/// The fastest variant within `bytes`, or else the smallest. Null for an empty front.
const kernels::Variant* fastest_within(const Front& front, Bytes bytes);

}  // namespace tilesim::sim
