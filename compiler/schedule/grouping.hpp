#pragma once

#include "compiler/cost/timeline.hpp"
#include "compiler/schedule/options.hpp"

namespace tilesim::compiler {

/// Gives each task the best way to run in what the residency leaves of `wish.room`. With `chains`, a task
/// joins the group before it where passing strips beats a trip through main memory.
std::vector<Choice> choose_groups(const Problem& problem, Options& options, const Residency& residency,
                                  const Wish& wish, bool chains);

}  // namespace tilesim::compiler
