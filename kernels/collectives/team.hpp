#pragma once

#include <map>
#include <mutex>

#include "exchange/schedule.hpp"
#include "graph/op.hpp"

namespace tilesim::kernels {

/// The groups of a collective. Laying rings over thousands of chips takes time, so it keeps its schedules.
class Team {
 public:
  explicit Team(exchange::Groups groups);

  const exchange::Groups& groups() const { return groups_; }
  Index members() const { return std::ssize(groups_.front()); }
  /// Equal for equal groups.
  std::uint64_t digest() const { return digest_; }

  /// As exchange::plan_schedule(). Any thread may ask.
  const exchange::Schedule& schedule(const exchange::Pod& pod, Bytes bytes,
                                     std::optional<exchange::Algorithm> algorithm) const;

 private:
  exchange::Groups groups_;
  std::uint64_t digest_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, exchange::Schedule> schedules_;
};

using TeamPtr = std::shared_ptr<const Team>;

/// An op whose operands name the model's replicas.
class BetweenReplicas : public Op {
 public:
  bool varies() const final { return true; }
  /// The same op between the replicas' chips, of which each has `shards`.
  virtual OpPtr for_each_shard(int shards) const = 0;
};

}  // namespace tilesim::kernels
