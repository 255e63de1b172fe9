#include "kernels/collectives/team.hpp"

namespace tilesim::kernels {

Team::Team(exchange::Groups groups)
    : groups_(std::move(groups)), digest_(std::hash<std::string>()(Fingerprint().add(groups_).bytes())) {}

const exchange::Schedule& Team::schedule(const exchange::Pod& pod, Bytes bytes,
                                         std::optional<exchange::Algorithm> algorithm) const {
  Fingerprint key;
  key.add(bytes, algorithm, pod.order.programs, pod.order.shards, pod.stage, pod.round_cycles, pod.clock);
  for (const exchange::Topology::Axis& axis : pod.topology.axes())
    key.add(axis.extent, axis.wraps, axis.wire.bandwidth, axis.wire.latency);
  const std::lock_guard lock(mutex_);
  auto known = schedules_.find(key.bytes());
  if (known == schedules_.end())
    known = schedules_.emplace(key.bytes(), plan_schedule(pod, groups_, bytes, algorithm)).first;
  return known->second;
}

}  // namespace tilesim::kernels
