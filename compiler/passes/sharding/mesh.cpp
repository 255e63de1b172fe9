#include "compiler/passes/sharding/mesh.hpp"

#include <map>

#include "kernels/collectives/link_steps.hpp"

namespace tilesim::compiler {
namespace {

Mesh::Rate rate_of(const exchange::Pod& pod, const exchange::Groups& groups,
                   std::optional<exchange::Algorithm> algorithm) {
  const double fixed = plan_schedule(pod, groups, 0, algorithm).cycles;
  return {fixed, (plan_schedule(pod, groups, kGiB, algorithm).cycles - fixed) / kGiB};
}

}  // namespace

Mesh::Mesh(const PlanOptions& plan, const tiles::Target& target, int tensor_rows)
    : setup_cycles_(static_cast<double>(target.links.collective_setup)) {
  int stride = plan.shards();
  const auto add = [&](MeshAxis::Kind kind, int parts) {
    if (parts > 1) axes_.push_back({kind, parts, stride /= parts});
  };
  add(MeshAxis::Kind::Expert, plan.expert_parallel);
  add(MeshAxis::Kind::Context, plan.context_parallel);
  add(MeshAxis::Kind::Tensor, tensor_rows);
  add(MeshAxis::Kind::Tensor, plan.tensor_parallel / tensor_rows);

  // Every member of an all-to-all has a message for every other, so among more it is never chosen.
  constexpr int kMostSwapping = 256;
  constexpr double kNever = 1e15;
  exchange::Pod pod = kernels::pod_of(target, plan, 0);
  pod.replicas = plan.shards();
  for (AxisSet set = 1; set <= all(); ++set) {
    const exchange::Groups first_replica = groups(set, plan.shards());
    gathering_[set] = rate_of(pod, first_replica, std::nullopt);
    swapping_[set] = chips(set) <= kMostSwapping ? rate_of(pod, first_replica, exchange::Algorithm::Direct)
                                                 : Rate{kNever, 0};
  }
}

int Mesh::chips(AxisSet set) const {
  int count = 1;
  for (int axis = 0; axis < size(); ++axis) count *= has_axis(set, axis) ? axes_[axis].parts : 1;
  return count;
}

exchange::Groups Mesh::groups(AxisSet set, int copies) const {
  std::map<int, std::vector<int>> by_first;
  for (int copy = 0; copy < copies; ++copy) {
    int first = copy;
    for (int axis = 0; axis < size(); ++axis) {
      if (has_axis(set, axis)) first -= copy / axes_[axis].stride % axes_[axis].parts * axes_[axis].stride;
    }
    by_first[first].push_back(copy);
  }
  exchange::Groups all;
  for (auto& entry : by_first) all.push_back(std::move(entry.second));
  return all;
}

}  // namespace tilesim::compiler
