#include "memory/packing.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

namespace tilesim::memory {
namespace {

/// Blocks are indexed by periods of this many steps, so that only those near in time are looked at.
constexpr int kPeriodSteps = 32;

int period_of(int step) { return step / kPeriodSteps; }

bool lives_throughout(const Block& block, int steps) { return block.last - block.first + 1 == steps; }

}  // namespace

Packing::Packing(std::vector<Block> blocks, int steps, Bytes base)
    : blocks_(std::move(blocks)),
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
  }
}

Bytes Packing::top() const {
  Bytes top = floor_;
  for (const Block& block : blocks_) top = std::max(top, block.address + block.size);
  return top;
}

bool Packing::prolong(int number, int first, int last, Bytes limit) {
  Block& block = blocks_[number];
  Block longer{std::min(first, block.first), std::max(last, block.last), block.size};
  if (block.size == 0 || (longer.first == block.first && longer.last == block.last)) return true;
  const std::optional<Bytes> address = find_room(number, longer, limit);
  if (!address) return false;
  for (int period = period_of(longer.first); period <= period_of(longer.last); ++period) {
    if (period < period_of(block.first) || period > period_of(block.last))
      alive_in_period_[period].push_back(number);
  }
  std::erase(born_in_period_[period_of(block.first)], number);
  born_in_period_[period_of(longer.first)].push_back(number);
  longer.address = *address;
  block = longer;
  return true;
}

std::optional<Bytes> Packing::find_room(int number, const Block& block, Bytes limit) const {
  std::vector<std::pair<Bytes, Bytes>> taken{{limit, limit}};
  const int first_period = period_of(block.first);
  for (int period = first_period; period <= period_of(block.last); ++period) {
    for (const int neighbour : period == first_period ? alive_in_period_[period] : born_in_period_[period]) {
      const Block& other = blocks_[neighbour];
      if (neighbour != number && other.first <= block.last && other.last >= block.first)
        taken.emplace_back(other.address, other.address + other.size);
    }
  }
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
