#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "kernels/collectives/team.hpp"

// Ops between replicas. Shapes are one replica's.
namespace tilesim::kernels {

/// Who takes part in a collective, and how it runs.
struct Collective {
  int replicas = 1;  ///< Of the plan.
  /// Rows of equal length that hold each replica once. Empty: one row of all.
  std::vector<std::vector<Index>> groups;
  std::optional<CollectiveAlgorithm> algorithm;  ///< Overrides the plan's.
  TeamPtr team;                                  ///< In place of `groups`, from among().
  /// It moves weights or their gradients, and is worth keeping in main memory to run beside the tiles' work.
  bool in_background = false;
};

/// For groups that need no check. Collectives that share the result share their schedules.
Collective among(exchange::Groups groups);
/// The chips that hold the same part of each replica.
Collective among_replicas(const PlanOptions& plan);

/// For an op between the model's replicas, the same between their chips, of which each replica has `shards`.
/// Null for any other op.
OpPtr for_each_shard(const Op& op, int shards);

/// Whether the op is a collective that runs beside the tiles' work, if its readers leave it the time.
bool runs_in_background(const Op& op, const tiles::Target& target, const PlanOptions& plan);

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

/// Replica r keeps row r / stride % rows of x. Nothing crosses a link.
Tensor own_row(Tensor x, int stride);

}  // namespace tilesim::kernels
