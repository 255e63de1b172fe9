#include "tiles/far_allocation.hpp"

#include "memory/arena.hpp"

namespace tilesim::tiles {

Bytes far_bytes(const Variable& variable) {
  constexpr Bytes kAlignment = 128;
  return round_up(cell_bytes(variable).front() + offset_of_set(variable, variable.sets - 1), kAlignment);
}

Bytes allocate_far(const Program& program, const std::vector<Lifetime>& lifetimes, memory::Space space,
                   std::vector<std::vector<Bytes>>& addresses) {
  // Within a step, what is released last is taken first, so that what is released first lies on top.
  std::vector<std::tuple<int, bool, int, VariableId>> events;
  for (VariableId id = 0; id < std::ssize(program.variables); ++id) {
    const Variable& variable = program.variables[id];
    if (variable.space != space || !lifetimes[id].is_used()) continue;
    const int last = variable.persistent ? std::numeric_limits<int>::max() : lifetimes[id].last;
    events.emplace_back(lifetimes[id].first, false, -last, id);
    if (!variable.persistent) events.emplace_back(last, true, 0, id);
  }
  std::ranges::sort(events);
  memory::Arena arena;
  Bytes peak = 0;
  for (const auto& [step, releases, rank, id] : events) {
    const Bytes bytes = far_bytes(program.variables[id]);
    if (releases) {
      arena.release(addresses[id].front(), bytes);
    } else {
      addresses[id] = {arena.allocate(bytes)};
      peak = std::max(peak, arena.top());
    }
  }
  return peak;
}

}  // namespace tilesim::tiles
