#include "kernels/collectives/collectives.hpp"

#include <numeric>

#include "kernels/collectives/group_op.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

using Kind = GroupOp::Kind;

exchange::Groups checked_groups(const Collective& among) {
  if (among.groups.empty()) {
    std::vector<int> all(among.replicas);
    std::iota(all.begin(), all.end(), 0);
    return {all};
  }
  exchange::Groups groups;
  std::vector<bool> seen(among.replicas);
  for (const std::vector<Index>& row : among.groups) {
    if (row.size() != among.groups.front().size()) {
      refuse("group_assignment is ragged: group 0 has {} replicas, and group {} has {}",
             among.groups.front().size(), groups.size(), row.size());
    }
    groups.emplace_back();
    for (const Index replica : row) {
      if (replica < 0 || replica >= among.replicas)
        refuse("group_assignment names replica {}, which is out of range: plan.replicas is {}", replica,
               among.replicas);
      if (seen[replica]) refuse("group_assignment repeats replica {}", replica);
      seen[replica] = true;
      groups.back().push_back(static_cast<int>(replica));
    }
  }
  if (const auto missing = std::find(seen.begin(), seen.end(), false); missing != seen.end())
    refuse("replica {} is missing from group_assignment: plan.replicas is {}", missing - seen.begin(),
           among.replicas);
  return groups;
}

Collective with_team(const Collective& given) {
  return {.algorithm = given.algorithm,
          .team = given.team ? given.team : std::make_shared<Team>(checked_groups(given)),
          .in_background = given.in_background};
}

/// What multiplies the sum.
double scale_of(Tensor x, Index members, bool mean) {
  if (x.dtype() == DType::Bool || (mean && !is_float(x.dtype())))
    refuse("cannot take the {} of {}; cast it first", mean ? "mean" : "sum", to_string(x.type()));
  return mean ? 1 / static_cast<double>(members) : 1;
}

Dims block_shape(const Dims& shape, Index axis, Index blocks) {
  if (shape[axis] % blocks != 0) {
    refuse("dimension {} of {} has size {}, which is not divisible by the {} replicas of a group", axis,
           to_string(shape), shape[axis], blocks);
  }
  return shape.with(axis, shape[axis] / blocks);
}

/// One row for each block along the axis.
Tensor blocks_as_rows(Tensor x, int axis, Index blocks) {
  const Index outer = x.shape().sub(0, axis).product();
  const Index inner = x.shape().sub(axis, x.rank()).product() / blocks;
  return reshape(transpose(reshape(x, {outer, blocks, inner}), {1, 0, 2}), {blocks, outer * inner});
}

/// Joins rows that each hold a block of this shape along the axis.
Tensor rows_as_blocks(Tensor rows, const Dims& block, int axis) {
  const Index blocks = rows.shape()[0];
  const Dims parts{blocks, block.sub(0, axis).product(), block.sub(axis, block.size()).product()};
  return reshape(transpose(reshape(rows, parts), {1, 0, 2}),
                 block.with(axis, checked_mul(block[axis], blocks)));
}

}  // namespace

Collective among(exchange::Groups groups) { return {.team = std::make_shared<Team>(std::move(groups))}; }

Collective among_replicas(const PlanOptions& plan) {
  exchange::Groups groups(plan.shards());
  for (int copy = 0; copy < plan.copies(); ++copy) groups[copy % plan.shards()].push_back(copy);
  return {.team = std::make_shared<Team>(std::move(groups)), .in_background = true};
}

OpPtr for_each_shard(const Op& op, int shards) {
  const auto* between = dynamic_cast<const BetweenReplicas*>(&op);
  return between != nullptr ? between->for_each_shard(shards) : nullptr;
}

bool runs_in_background(const Op& op, const tiles::Target& target, const PlanOptions& plan) {
  const auto* collective = dynamic_cast<const GroupOp*>(&op);
  return collective != nullptr && collective->runs_in_background(target, plan);
}

Tensor all_to_all(Tensor x, Index split_dimension, Index concat_dimension, Index split_count,
                  const Collective& among) {
  if (split_count < 1) refuse("split_count must be at least 1, and is {}", split_count);
  const Collective checked = with_team(among);
  if (split_count != checked.team->members()) {
    refuse("split_count is {}, which differs from the group size, {}{}", split_count, checked.team->members(),
           among.groups.empty() ? " (plan.replicas)" : "");
  }
  for (const auto& [key, axis] :
       {std::pair("concat_dimension", concat_dimension), {"split_dimension", split_dimension}}) {
    if (axis < 0 || axis >= x.rank())
      refuse("{} {} is out of range for the shape {}, of rank {}", key, axis, to_string(x.shape()), x.rank());
  }
  const Dims block = at_place(fmt::format("split_count {}", split_count),
                              [&] { return block_shape(x.shape(), split_dimension, split_count); });
  if (split_count == 1) return reshape(x, x.shape());
  const Tensor rows = blocks_as_rows(x, static_cast<int>(split_dimension), split_count);
  return rows_as_blocks(emit<GroupOp>({rows}, Kind::AllToAll, checked), block,
                        static_cast<int>(concat_dimension));
}

Tensor all_reduce(Tensor x, const Collective& among, bool mean) {
  const Collective checked = with_team(among);
  const double scale = scale_of(x, checked.team->members(), mean);
  const Tensor flat = reshape(x, {x.shape().product()});
  if (checked.team->members() == 1) return reshape(flat, x.shape());
  return reshape(emit<GroupOp>({flat}, Kind::AllReduce, checked, scale), x.shape());
}

Tensor all_gather(Tensor x, Index axis, const Collective& among) {
  const Collective checked = with_team(among);
  const int along = normalize_axis(axis, x.rank());
  const Tensor row = reshape(x, {1, x.shape().product()});
  if (checked.team->members() == 1) return reshape(row, x.shape());
  return rows_as_blocks(emit<GroupOp>({row}, Kind::AllGather, checked), x.shape(), along);
}

Tensor reduce_scatter(Tensor x, Index axis, const Collective& among, bool mean) {
  const Collective checked = with_team(among);
  const Index members = checked.team->members();
  const int along = normalize_axis(axis, x.rank());
  const Dims block = block_shape(x.shape(), along, members);
  const double scale = scale_of(x, members, mean);
  if (members == 1) return reshape(x, block);
  return reshape(emit<GroupOp>({blocks_as_rows(x, along, members)}, Kind::ReduceScatter, checked, scale),
                 block);
}

}  // namespace tilesim::kernels
