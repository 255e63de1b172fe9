#include "exchange/schedule.hpp"

#include <algorithm>
#include <map>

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
    RoundLoad turn(pod);
    Index rounds = 0;
    for (const Convoy& convoy : stint.convoys) {
      rounds = std::max(rounds, convoy.pace * stint.turns);
      for (const int number : convoy.lanes) {
        const Lane& lane = schedule.lanes[number];
        double passed = static_cast<double>(convoy.pace * bytes) / static_cast<double>(schedule.lanes.size());
        for (int phase = 0; phase <= stint.phase; ++phase) passed /= levels[lane.levels[phase]]->size();
        turn.add(per_byte.at({lane.levels[stint.phase], lane.direction}), passed);
      }
    }
    total.add(turn, static_cast<double>(stint.turns));
    schedule.rounds += rounds;
    schedule.cycles += static_cast<double>(stint.turns) * turn.moving_cycles() +
                       static_cast<double>(rounds * (turn.latency() + pod.round_cycles));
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
  // A turn's rounds are written out.
  constexpr Index kMostPace = 8;
  std::vector<Stint> found;
  for (int phase = 0; phase < std::ssize(levels); ++phase) {
    std::map<Index, Convoy> by_size;
    for (int lane = 0; lane < std::ssize(lanes); ++lane)
      by_size[levels[lanes[lane].levels[phase]]->size()].lanes.push_back(lane);
    while (!by_size.empty()) {
      // The smallest rings finish in this stint.
      const Index smallest = by_size.begin()->first;
      Stint& stint = found.emplace_back(Stint{phase, smallest - 1 - by_size.begin()->second.first_round});
      for (auto& [size, convoy] : by_size) {
        convoy.pace = std::min({kMostPace, size / smallest, (size - 1 - convoy.first_round) / stint.turns});
        if (convoy.pace == 0) continue;
        stint.convoys.push_back(convoy);
        convoy.first_round += convoy.pace * stint.turns;
      }
      std::erase_if(by_size, [](const auto& entry) { return entry.second.first_round >= entry.first - 1; });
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
