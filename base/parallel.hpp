#pragma once

#include <functional>

#include "base/numbers.hpp"

namespace tilesim {

/// Calls `work` for 0 to count - 1 on all cores, or on TILESIM_THREADS of them. If several calls throw, the
/// exception of the lowest index is rethrown, so that no outcome depends on the number of threads.
void parallel_for(Index count, const std::function<void(Index)>& work);

}  // namespace tilesim
