#pragma once

#include <map>

#include "compiler/schedule/placement.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {

using Front = std::vector<Variant>;

/// Ops' trade-offs of cycles against temporary memory, each planned once.
class Fronts {
 public:
  /// Plans the graph's own nodes, on all cores.
  explicit Fronts(const PlacementJob& job);

  /// Empty for an op with nothing to choose.
  const Front& of(const Op& op, const Types& inputs, const Types& outputs);
  const Front& of(const Node& node);

 private:
  const PlacementJob& job_;
  std::map<std::string, Front> planned_;
};

/// The fastest variant within `bytes`, or else the smallest. Null for an empty front.
const Variant* fastest_within(const Front& front, Bytes bytes);

}  // namespace tilesim::compiler
