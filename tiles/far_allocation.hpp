// Addresses in the memories behind the TCMs: main memory, and the shared one.
#pragma once

#include "tiles/liveness.hpp"

namespace tilesim::tiles {

/// What a variable takes there.
Bytes far_bytes(const Variable& variable);

/// Gives an address to each variable of `space`, in time order and by best fit. Returns the highest end.
Bytes allocate_far(const Program& program, const std::vector<Lifetime>& lifetimes, memory::Space space,
                   std::vector<std::vector<Bytes>>& addresses);

}  // namespace tilesim::tiles
