#pragma once

#include "compiler/executable.hpp"

namespace tilesim::sim {

/// Turns the report of one replica into that of all chips, and adds the topology and the host's link.
void describe_pod(const compiler::Executable& executable, traces::Report& report);

/// Takes their times from the report's steps.
std::vector<traces::CollectiveReport> describe_collectives(const compiler::Executable& executable,
                                                           const traces::Report& report);

}  // namespace tilesim::sim
