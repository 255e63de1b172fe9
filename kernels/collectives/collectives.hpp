#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

// Ops between replicas. Shapes are one replica's.
namespace tilesim::kernels {

/// Who takes part in a collective, and how it runs.
struct Collective {
  int replicas = 1;  ///< Of the plan.
  /// Rows of equal length that hold each replica once. Empty: one row of all.
  std::vector<std::vector<Index>> groups;
  std::optional<CollectiveAlgorithm> algorithm;  ///< Overrides the plan's.
};

/// As TensorFlow's: cuts x into `split_count` blocks, sends block j to member j of the group, and joins the
/// blocks that arrive in the order of their senders.
Tensor all_to_all(Tensor x, Index split_dimension, Index concat_dimension, Index split_count,
                  const Collective& among);

/// The group's sum, or its mean, on every member.
Tensor all_reduce(Tensor x, const Collective& among, bool mean = false);

/// The members' tensors, joined along the axis.
Tensor all_gather(Tensor x, Index axis, const Collective& among);

/// Member j gets block j, along the axis, of the group's sum or mean.
Tensor reduce_scatter(Tensor x, Index axis, const Collective& among, bool mean = false);

/// Sends x from the first replica of each pair to the second. A replica that is sent nothing gets zeros.
Tensor collective_permute(Tensor x, const std::vector<std::pair<Index, Index>>& pairs, int replicas);

/// A copy of x in one variable, however many it is a view of.
Tensor packed(Tensor x);

/// Replica r keeps row r of x, which has one for each replica. Nothing crosses a link.
Tensor own_row(Tensor x);

}  // namespace tilesim::kernels
