#include "memory/packing.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

namespace tilesim::memory {
namespace {

/// Blocks are indexed by periods of this many steps, so that only those near in time are looked at.
constexpr int kPeriodSteps = 32;

/// Of a block that is being placed anew.
constexpr Bytes kNoAddress = -1;
/// Moving more blocks than this for the sake of one takes too long.
constexpr std::size_t kMostMoved = 96;

int period_of(int step) { return step / kPeriodSteps; }

bool lives_throughout(const Block& block, int steps) { return block.last - block.first + 1 == steps; }

}  // namespace

Packing::Packing(std::vector<Block> blocks, int steps, Bytes base)
    : blocks_(std::move(blocks)),
      live_(steps),
      floor_(base),
      alive_in_period_(period_of(steps) + 1),
      born_in_period_(period_of(steps) + 1) {
  std::vector<int> order(blocks_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int number) {
    return std::pair(lives_throughout(blocks_[number], steps), blocks_[number].size);
  });
  for (const int number : order) {
    Block& block = blocks_[number];
    if (block.size == 0 || lives_throughout(block, steps)) {
      block.address = std::exchange(floor_, floor_ + block.size);
      continue;
    }
    block.address = *find_room(number, block, std::numeric_limits<Bytes>::max());
    for (int period = period_of(block.first); period <= period_of(block.last); ++period)
      alive_in_period_[period].push_back(number);
    born_in_period_[period_of(block.first)].push_back(number);
    for (int step = block.first; step <= block.last; ++step) live_[step] += block.size;
  }
}

Bytes Packing::top() const {
  Bytes top = floor_;
  for (const Block& block : blocks_) top = std::max(top, block.address + block.size);
  return top;
}

template <typename Visit>
void Packing::each_neighbour(int number, const Block& block, Visit visit) const {
  const int first_period = period_of(block.first);
  for (int period = first_period; period <= period_of(block.last); ++period) {
    for (const int neighbour : period == first_period ? alive_in_period_[period] : born_in_period_[period]) {
      const Block& other = blocks_[neighbour];
      if (neighbour != number && other.first <= block.last && other.last >= block.first) visit(neighbour);
    }
  }
}

bool Packing::prolong(int number, int first, int last, Bytes limit) {
  const Block before = blocks_[number];
  const Block longer{std::min(first, before.first), std::max(last, before.last), before.size, before.address};
  if (before.size == 0 || (longer.first == before.first && longer.last == before.last)) return true;
  const std::array<std::span<Bytes>, 2> added{
      std::span(live_).subspan(longer.first, before.first - longer.first),
      std::span(live_).subspan(before.last + 1, longer.last - before.last)};
  for (const std::span<Bytes> steps : added) {
    if (!steps.empty() && floor_ + std::ranges::max(steps) + before.size > limit) return false;
  }
  const auto relist = [&](const Block& from, const Block& to) {
    for (int period = period_of(longer.first); period <= period_of(longer.last); ++period) {
      const auto lives = [&](const Block& block) {
        return period >= period_of(block.first) && period <= period_of(block.last);
      };
      if (lives(to) && !lives(from)) alive_in_period_[period].push_back(number);
      if (lives(from) && !lives(to)) alive_in_period_[period].pop_back();
    }
    std::erase(born_in_period_[period_of(from.first)], number);
    born_in_period_[period_of(to.first)].push_back(number);
    blocks_[number] = to;
  };
  relist(before, longer);
  if (const std::optional<Bytes> address = find_room(number, longer, limit)) {
    blocks_[number].address = *address;
  } else if (!place_with_neighbours(number, limit)) {
    relist(longer, before);
    return false;
  }
  for (const std::span<Bytes> steps : added) {
    for (Bytes& bytes : steps) bytes += before.size;
  }
  return true;
}

bool Packing::place_with_neighbours(int number, Bytes limit) {
  std::vector<std::pair<int, Bytes>> moved{{number, blocks_[number].address}};
  each_neighbour(number, blocks_[number],
                 [&](int other) { moved.emplace_back(other, blocks_[other].address); });
  if (moved.size() > kMostMoved) return false;
  std::ranges::sort(moved, {},
                    [&](const auto& entry) { return std::pair(-blocks_[entry.first].size, entry.first); });
  for (const auto& [other, address] : moved) blocks_[other].address = kNoAddress;
  const bool fits = std::ranges::all_of(moved, [&](const auto& entry) {
    Block& block = blocks_[entry.first];
    block.address = find_room(entry.first, block, limit).value_or(kNoAddress);
    return block.address != kNoAddress;
  });
  for (const auto& [other, address] : moved) blocks_[other].address = fits ? blocks_[other].address : address;
  return fits;
}

std::optional<Bytes> Packing::find_room(int number, const Block& block, Bytes limit) const {
  std::vector<std::pair<Bytes, Bytes>> taken{{limit, limit}};
  each_neighbour(number, block, [&](int neighbour) {
    const Block& other = blocks_[neighbour];
    if (other.address != kNoAddress) taken.emplace_back(other.address, other.address + other.size);
  });
  std::ranges::sort(taken);
  std::optional<Bytes> best;
  Bytes least = 0;
  Bytes free = floor_;
  for (const auto& [begin, end] : taken) {
    const Bytes room = std::min(begin, limit) - free;
    if (room >= block.size && (!best || room < least)) {
      best = free;
      least = room;
    }
    free = std::max(free, end);
  }
  return best;
}

Index count_meetings(const std::vector<Block>& blocks, int steps) {
  std::vector<Index> born(steps);
  std::vector<Index> dying(steps);
  for (const Block& block : blocks) {
    if (block.size == 0 || lives_throughout(block, steps)) continue;
    ++born[block.first];
    ++dying[block.last];
  }
  Index alive = 0;
  Index meetings = 0;
  for (int step = 0; step < steps; ++step) {
    meetings += born[step] * alive + born[step] * (born[step] - 1) / 2;
    alive += born[step] - dying[step];
  }
  return meetings;
}

}  // namespace tilesim::memory
