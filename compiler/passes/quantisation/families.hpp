#pragma once

#include <boost/pending/disjoint_sets.hpp>

#include "graph/op.hpp"

namespace tilesim::compiler {

/// Whether the op only picks among the elements of its first input, or zeros, so that it works on codes as on
/// numbers.
inline bool picks_elements(const Op& op) { return op.name() == "max_pool2d" || op.name() == "lookup"; }
inline bool averages_elements(const Op& op) { return op.name() == "avg_pool2d"; }

/// The tensors that views join, and if asked those that pooling and lookups join.
class Families {
 public:
  Families(const Graph& graph, bool through_pooling)
      : sets_(graph.tensor_count()), through_pooling_(through_pooling) {
    for (const Node& node : graph.nodes()) {
      if (!joins(node)) continue;
      for (const TensorId id : node.outputs) sets_.union_set(id, node.inputs[0]);
      if (!node.op->is_view()) continue;
      for (const TensorId id : node.inputs) sets_.union_set(id, node.inputs[0]);
    }
  }

  bool joins(const Node& node) const {
    return !node.inputs.empty() &&
           (node.op->is_view() ||
            (through_pooling_ && (picks_elements(*node.op) || averages_elements(*node.op))));
  }
  /// One of its family, the same for all.
  std::size_t operator[](TensorId id) { return sets_.find_set(id); }

 private:
  boost::disjoint_sets_with_storage<> sets_;
  bool through_pooling_;
};

}  // namespace tilesim::compiler
