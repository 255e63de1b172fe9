#pragma once

#include "compiler/passes/sharding/reshard.hpp"
#include "graph/op.hpp"

namespace tilesim::compiler {

/// Computes a product whose results the chips must add up in a few parts, so that the link engine sums one
/// part while the tiles multiply the next.
class SumSplitter {
 public:
  SumSplitter(const Mesh& mesh, const PlanOptions& plan, const tiles::Target& target);

  /// The product's result, of which `shape` is the whole, under `to`. None where that would not be faster.
  Tensor split(Graph& graph, const Node& product, const Dims& shape, const Sharding& from,
               const Sharding& to);

 private:
  Index parts_worth_making(const Graph& graph, const Node& product, const TensorType& whole,
                           const Sharding& from, const Sharding& to) const;

  const Mesh& mesh_;
  const PlanOptions& plan_;
  const tiles::Target& target_;
  Resharder resharder_;
};

}  // namespace tilesim::compiler
