#include "compiler/schedule/spare_room.hpp"

#include <numeric>

namespace tilesim::compiler {

SpareBytes::SpareBytes(const tiles::LoadedProgram& loaded, const tiles::Target& target, Bytes limit)
    : program_(loaded.program),
      target_(target),
      limit_(limit),
      lifetimes_(loaded.allocation.lifetimes),
      live_(loaded.allocation.live_tile_bytes) {}

int SpareBytes::hold_from(tiles::VariableId id, int step) {
  int& first = lifetimes_[id].first;
  while (first > step && take(id, first - 1)) --first;
  return std::max(first, step);
}

bool SpareBytes::hold_at(tiles::VariableId id, int step) {
  int& last = lifetimes_[id].last;
  while (last < step && take(id, last + 1)) ++last;
  return last >= step;
}

bool SpareBytes::take(tiles::VariableId id, int step) {
  const Bytes bytes = live_[step] + fullest_cell(program_.variables[id], target_);
  if (bytes <= limit_) live_[step] = bytes;
  return bytes <= limit_;
}

int SpareAddresses::hold_from(tiles::VariableId id, int step) {
  for (int attempt = step; step < packing_.block(id).first;
       attempt = std::midpoint(step, packing_.block(id).first)) {
    if (!packing_.prolong(id, attempt, attempt, limit_)) step = attempt + 1;
  }
  return step;
}

}  // namespace tilesim::compiler
