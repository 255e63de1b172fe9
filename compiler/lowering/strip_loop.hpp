#pragma once

#include "compiler/lowering/strip_code.hpp"

namespace tilesim::compiler {

/// The host walks every turn of a loop once, so a cut may have no more strips than this.
inline constexpr Index kMostStrips = Index{1} << 21;

/// Adds a group that is cut to the program, as one loop. Strips that are alike share their steps, transfers
/// rotate through their buffers, and a block that two turns in a row read is fetched once. The first loads
/// stand before the loop and the last waits after it, where they can be moved further.
void lower_strip_loop(const Problem& problem, const Group& group, const GroupOperands& operands,
                      GraphLowering& lowering);

}  // namespace tilesim::compiler
