#include "exchange/schedule.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "exchange/rings.hpp"

namespace tilesim::exchange {
namespace {

/// Each of a direct schedule's messages is simulated on every link that it crosses.
constexpr Index kMostDirectMessages = Index{1} << 20;
/// In larger groups a direct schedule is used only on request: its code grows with the members.
constexpr Index kMostMembersToTryDirect = 32;

Schedule direct_schedule(const Pod& pod, const Groups& groups, Bytes bytes) {
  const auto rings = std::make_shared<Rings>(groups, groups);
  const Index messages = Index{pod.replicas} * (rings->size() - 1);
  if (messages > kMostDirectMessages) {
    refuse("a direct exchange in groups of {} takes {} messages, and the limit is {}", rings->size(),
           messages, kMostDirectMessages);
  }
  RoundLoad load(pod);
  for (int replica = 0; replica < pod.replicas; ++replica) {
    for (int places = 1; places < rings->size(); ++places)
      load.add(replica, rings->member(replica, places), static_cast<double>(bytes) / rings->size());
  }
  return {Algorithm::Direct,
          {rings},
          {},
          1,
          std::ranges::max(load.bytes()),
          load.moving_cycles() + static_cast<double>(load.latency() + pod.round_cycles)};
}

/// Sends half of each order's share either way round.
Schedule ring_schedule(const Pod& pod, Algorithm algorithm, const std::vector<RingsPtr>& levels,
                       const std::vector<std::vector<int>>& orders, Bytes bytes) {
  Schedule schedule{algorithm, levels, {}, 0};
  std::map<std::pair<int, int>, RoundLoad> per_byte;
  for (const int direction : {1, -1}) {
    for (const std::vector<int>& order : orders) schedule.lanes.push_back({order, direction});
    for (int level = 0; level < std::ssize(levels); ++level)
      per_byte.try_emplace({level, direction}, pod, *levels[level], direction);
  }
  RoundLoad total(pod);
  for (const Stint& stint : schedule.stints()) {
    RoundLoad round(pod);
    for (const int number : stint.lanes) {
      const Lane& lane = schedule.lanes[number];
      double block = static_cast<double>(bytes) / static_cast<double>(schedule.lanes.size());
      for (int phase = 0; phase <= stint.phase; ++phase) block /= levels[lane.levels[phase]]->size();
      round.add(per_byte.at({lane.levels[stint.phase], lane.direction}), block);
    }
    const auto rounds = static_cast<double>(stint.rounds);
    total.add(round, rounds);
    schedule.rounds += stint.rounds;
    schedule.cycles +=
        rounds * (round.moving_cycles() + static_cast<double>(round.latency() + pod.round_cycles));
  }
  schedule.busiest_link_bytes = std::ranges::max(total.bytes());
  return schedule;
}

/// All lanes take the axes in one order, or each starts on another so that all links work at once.
void add_per_axis(const Pod& pod, const std::vector<RingsPtr>& levels, Bytes bytes,
                  std::vector<Schedule>& found) {
  std::vector<std::vector<int>> rotations(levels.size());
  for (std::size_t first = 0; first < levels.size(); ++first) {
    for (std::size_t i = levels.size(); i-- > 0;)
      rotations[first].push_back(static_cast<int>((first + i) % levels.size()));
    found.push_back(ring_schedule(pod, Algorithm::PerAxis, levels, {rotations[first]}, bytes));
  }
  found.push_back(ring_schedule(pod, Algorithm::PerAxis, levels, rotations, bytes));
}

}  // namespace

std::vector<Stint> Schedule::stints() const {
  std::vector<Stint> found;
  for (int phase = 0; phase < std::ssize(levels); ++phase) {
    const auto rounds_of = [&](const Lane& lane) { return levels[lane.levels[phase]]->size() - 1; };
    std::set<Index> ends;
    for (const Lane& lane : lanes) ends.insert(rounds_of(lane));
    Index done = 0;
    for (const Index end : ends) {
      found.push_back({phase, done, end - done});
      for (int lane = 0; lane < std::ssize(lanes); ++lane) {
        if (rounds_of(lanes[lane]) >= end) found.back().lanes.push_back(lane);
      }
      done = end;
    }
  }
  return found;
}

Schedule plan_schedule(const Pod& pod, const Groups& groups, Bytes bytes,
                       std::optional<Algorithm> algorithm) {
  const auto allows = [&](Algorithm other) { return algorithm.value_or(other) == other; };
  std::vector<Schedule> found;
  if (allows(Algorithm::Ring))
    found.push_back(ring_schedule(pod, Algorithm::Ring, {lay_rings(pod, groups)}, {{0}}, bytes));
  if (allows(Algorithm::PerAxis)) {
    const std::vector<RingsPtr> levels = lay_rings_per_axis(pod, groups);
    if (!levels.empty()) add_per_axis(pod, levels, bytes, found);
  }
  if (algorithm == Algorithm::Direct || (!algorithm && std::ssize(groups.front()) <= kMostMembersToTryDirect))
    found.push_back(direct_schedule(pod, groups, bytes));
  if (found.empty()) {
    refuse(
        "the per_axis algorithm needs groups that are boxes of the {}, with their members in rising order; "
        "choose ring, direct or auto",
        pod.topology.name());
  }
  return std::ranges::min(found, {}, &Schedule::cycles);
}

double busiest_link_messages(const Pod& pod, const std::vector<std::pair<int, int>>& pairs) {
  RoundLoad load(pod);
  for (const auto& [from, to] : pairs) load.add(from, to, 1);
  return load.bytes().empty() ? 0 : std::ranges::max(load.bytes());
}

}  // namespace tilesim::exchange
