#include "exchange/rings.hpp"

#include <algorithm>
#include <set>

namespace tilesim::exchange {
namespace {

/// A chip's place on a path that winds to and fro through the grid, and crosses axis `slowest` only once.
Index place_on_snake(const Topology& topology, int chip, int slowest) {
  const int axes = static_cast<int>(topology.axes().size());
  Index place = 0;
  for (int i = 0; i < axes; ++i) {
    const int axis = (slowest + i) % axes;
    const int extent = topology.axes()[axis].extent;
    const int coordinate = topology.coordinate(chip, axis);
    place = place * extent + (place % 2 == 0 ? coordinate : extent - 1 - coordinate);
  }
  return place;
}

/// Out by every second member and back by the others, which closes a ring on a line with no long way home.
Groups folded(Groups order) {
  for (std::vector<int>& ring : order) {
    const std::vector<int> line = ring;
    for (std::size_t i = 0; i < line.size(); ++i)
      ring[i % 2 == 0 ? i / 2 : line.size() - 1 - i / 2] = line[i];
  }
  return order;
}

int extent_along(const Pod& pod, const std::vector<int>& group, int axis) {
  std::set<int> coordinates;
  for (const int replica : group) coordinates.insert(pod.topology.coordinate(pod.chip(replica), axis));
  return static_cast<int>(coordinates.size());
}

/// The runs of `extent` members, `stride` places apart, into which each group falls.
Groups lines_of(const Groups& groups, int stride, int extent) {
  Groups lines;
  for (const std::vector<int>& group : groups) {
    for (int first = 0; first < std::ssize(group); ++first) {
      if (first / stride % extent != 0) continue;
      lines.emplace_back();
      for (int i = 0; i < extent; ++i) lines.back().push_back(group[first + i * stride]);
    }
  }
  return lines;
}

bool lies_along(const Pod& pod, const std::vector<int>& line, int axis) {
  const auto foot = [&](int replica) {
    const int chip = pod.chip(replica);
    return chip - pod.topology.coordinate(chip, axis) * pod.topology.axes()[axis].stride;
  };
  return std::ranges::all_of(line, [&](int replica) { return foot(replica) == foot(line.front()); });
}

}  // namespace

Rings::Rings(const Groups& groups, Groups order)
    : order_(std::move(order)), seats_(groups.size() * groups.front().size()) {
  for (int ring = 0; ring < std::ssize(groups); ++ring) {
    for (int i = 0; i < size(); ++i) {
      seats_[groups[ring][i]].block = i;
      seats_[order_[ring][i]].ring = ring;
      seats_[order_[ring][i]].place = i;
    }
  }
}

int Rings::member(int replica, Index places) const {
  const Seat& seat = seats_[replica];
  return order_[seat.ring][(seat.place + places % size() + size()) % size()];
}

RoundLoad::RoundLoad(const Pod& pod, const Rings& rings, int places) : RoundLoad(pod) {
  for (int replica = 0; replica < pod.replicas; ++replica) add(replica, rings.member(replica, places), 1);
}

void RoundLoad::add(int from_replica, int to_replica, double bytes) {
  const std::vector<Route> routes = pod_->topology.routes(pod_->chip(from_replica), pod_->chip(to_replica));
  for (const Route& route : routes) {
    Cycles latency = 0;
    for (const int link : route) {
      bytes_[link] += bytes / static_cast<double>(routes.size());
      latency += pod_->topology.wire(link).latency;
    }
    latency_ = std::max(latency_, latency);
  }
}

void RoundLoad::add(const RoundLoad& other, double times) {
  for (std::size_t link = 0; link < bytes_.size(); ++link) bytes_[link] += other.bytes_[link] * times;
  latency_ = std::max(latency_, other.latency_);
}

double RoundLoad::moving_cycles() const {
  double seconds = 0;
  for (int link = 0; link < std::ssize(bytes_); ++link)
    seconds = std::max(seconds, bytes_[link] / pod_->topology.wire(link).bandwidth);
  return seconds * pod_->clock;
}

RingsPtr lay_rings(const Pod& pod, const Groups& groups) {
  RingsPtr best;
  std::pair<double, Cycles> least;
  const auto consider = [&](const Groups& order) {
    const auto rings = std::make_shared<Rings>(groups, order);
    RoundLoad load(pod, *rings, 1);
    load.add(RoundLoad(pod, *rings, -1), 1);
    const std::pair cost(load.moving_cycles(), load.latency());
    if (best && cost >= least) return;
    best = rings;
    least = cost;
  };
  std::set<Groups> orders;
  for (int slowest = 0; slowest < std::ssize(pod.topology.axes()); ++slowest) {
    Groups order = groups;
    for (std::vector<int>& ring : order) {
      std::ranges::sort(
          ring, {}, [&](int replica) { return place_on_snake(pod.topology, pod.chip(replica), slowest); });
    }
    orders.insert(folded(order));
    orders.insert(std::move(order));
  }
  for (const Groups& order : orders) consider(order);
  return best;
}

std::vector<RingsPtr> lay_rings_per_axis(const Pod& pod, const Groups& groups) {
  std::vector<RingsPtr> levels;
  int stride = 1;
  for (int axis = 0; axis < std::ssize(pod.topology.axes()); ++axis) {
    const int extent = extent_along(pod, groups.front(), axis);
    if (extent == 1) continue;
    if (std::ssize(groups.front()) % (Index{stride} * extent) != 0) return {};
    const Groups lines = lines_of(groups, stride, extent);
    if (!std::ranges::all_of(lines, [&](const auto& line) { return lies_along(pod, line, axis); })) return {};
    levels.insert(levels.begin(), lay_rings(pod, lines));
    stride *= extent;
  }
  return levels;
}

}  // namespace tilesim::exchange
