#pragma once

#include "traces/comparison.hpp"

namespace tilesim::sim {

/// compare_runs(), and the tensors that both runs fetched with one shape, where their files are still there.
traces::Comparison compare_with_values(const std::string& a, const std::string& b);

}  // namespace tilesim::sim
