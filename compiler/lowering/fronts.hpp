#pragma once

#include <unordered_map>

#include "compiler/lowering/tasks.hpp"

namespace tilesim::compiler {

using Front = std::vector<Variant>;

/// Ops' trade-offs of cycles against temporary memory, each planned once.
class Fronts {
 public:
  /// It outlives a graph, for others with the same target and plan.
  struct Memo {
    std::unordered_map<std::string, Front> whole;
    std::unordered_map<std::string, Front> fastest;
  };

  Fronts(const PlacementJob& job, Memo& memo) : job_(job), memo_(memo) {}

  /// Plans the fronts of all these kinds at once, on all cores.
  void plan_all(const std::vector<Kind>& kinds);
  /// Empty for an op with nothing to choose.
  const Front& of(const Kind& kind);
  /// Quicker to find than the whole front. Null for an op with nothing to choose.
  const Variant* fastest(const Op& op, const Types& inputs, const Types& outputs);

 private:
  Front plan(const Kind& kind) const;

  const PlacementJob& job_;
  Memo& memo_;
};

/// The fastest variant within `bytes`, or else the smallest. Null for an empty front.
const Variant* fastest_within(const Front& front, Bytes bytes);

}  // namespace tilesim::compiler
