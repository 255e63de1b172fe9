#pragma once

#include "compiler/schedule/probe.hpp"

namespace tilesim::compiler {

/// Cuts each task into the strips that suit the room which the residency leaves it. With `chains`, a task
/// joins the group before it where passing strips on in the TCM beats a round trip through main memory.
std::vector<Group> choose_groups(const Problem& problem, Prober& prober, const std::vector<int>& forms,
                                 const Residency& residency, bool chains);

}  // namespace tilesim::compiler
