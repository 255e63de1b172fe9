#pragma once

#include <span>
#include <vector>

#include "tiles/program.hpp"

namespace tilesim::tiles {

/// The steps over which a variable owns its bytes, both ends included.
struct Lifetime {
  int first = -1;
  int last = -1;

  bool is_used() const { return first >= 0; }
};

struct Accesses {
  std::vector<VariableId> reads;
  std::vector<VariableId> writes;
};

/// A Wait touches what the step that it waits for does.
Accesses accesses_of(const Program& program, int step);

/// The variables that own the bytes which this one may use: itself, unless it rotates.
std::span<const VariableId> holders_of(const Program& program, const VariableId& id);

/// For each variable that owns bytes. One that is live on both sides of a loop's edge, or that the loop
/// rotates through, is live throughout the loop.
std::vector<Lifetime> find_lifetimes(const Program& program);

/// For each step, how often it runs in one run of the program.
std::vector<Index> count_runs(const Program& program);

/// For each step, the layers that it works for equally: its own, or in a repeat one for each turn.
std::vector<std::span<const int>> layers_of_steps(const Program& program);

/// The bytes of each of a variable's distinct cell sizes, in the order of Grid::extents.
std::vector<Bytes> cell_bytes(const Variable& variable);
/// How far after its first set of bytes a variable has that one.
Bytes offset_of_set(const Variable& variable, Index set);

}  // namespace tilesim::tiles
