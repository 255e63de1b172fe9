#pragma once

#include "sim/runtime/job.hpp"

namespace tilesim::sim {

/// The `count` most likely tokens after each row of the prompt, one after the other. `spec` has no feeds. One
/// program takes every position in turn, so that the cache never leaves the simulated chip.
std::vector<std::vector<Index>> greedy_tokens(JobSpec spec, const memory::HostTensor& prompt, Index count);

}  // namespace tilesim::sim
