#include "memory/arena.hpp"

#include <algorithm>

namespace tilesim::memory {

Bytes Arena::allocate(Bytes size) {
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    const Bytes room = gap->end - gap->begin;
    if (room >= size && (best == gaps_.end() || room < best->end - best->begin)) best = gap;
  }
  if (best == gaps_.end()) return std::exchange(top_, top_ + size);
  const Bytes address = std::exchange(best->begin, best->begin + size);
  if (best->begin == best->end) gaps_.erase(best);
  return address;
}

void Arena::release(Bytes address, Bytes size) {
  const Bytes end = address + size;
  if (end == top_) {
    top_ = address;
    if (!gaps_.empty() && gaps_.back().end == address) {
      top_ = gaps_.back().begin;
      gaps_.pop_back();
    }
    return;
  }
  auto after = gaps_.begin();
  while (after != gaps_.end() && after->begin < end) ++after;
  const bool joins_after = after != gaps_.end() && after->begin == end;
  if (after != gaps_.begin() && (after - 1)->end == address) {
    (after - 1)->end = joins_after ? after->end : end;
    if (joins_after) gaps_.erase(after);
  } else if (joins_after) {
    after->begin = address;
  } else {
    gaps_.insert(after, {address, end});
  }
}

}  // namespace tilesim::memory
