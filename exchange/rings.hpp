#pragma once

#include "exchange/schedule.hpp"

// Lays rings over the links.
namespace tilesim::exchange {

/// What one round asks of the links.
class RoundLoad {
 public:
  explicit RoundLoad(const Pod& pod) : pod_(&pod), bytes_(pod.topology.links()) {}
  /// One byte from each replica to the member so many places on.
  RoundLoad(const Pod& pod, const Rings& rings, int places);

  void add(int from_replica, int to_replica, double bytes);
  void add(const RoundLoad& other, double times);
  const std::vector<double>& bytes() const { return bytes_; }
  /// Of the busiest link, and of the longest route.
  double moving_cycles() const;
  Cycles latency() const { return latency_; }

 private:
  const Pod* pod_;
  std::vector<double> bytes_;
  Cycles latency_ = 0;
};

/// One ring through each group, in the order that loads the links least.
RingsPtr lay_rings(const Pod& pod, const Groups& groups);

/// A level of rings for each axis that the groups extend along, last axis first. None unless every group is a
/// box of one shape whose members stand in the order of their chips.
std::vector<RingsPtr> lay_rings_per_axis(const Pod& pod, const Groups& groups);

}  // namespace tilesim::exchange
