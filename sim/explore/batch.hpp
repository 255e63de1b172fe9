#pragma once

#include <functional>

#include "sim/explore/sweep.hpp"

namespace tilesim::sim {

struct PointTask {
  Point point;
  std::string outcome_path;  ///< Appears whole, or not at all.
};

/// The points that are left to run.
struct Batch {
  std::vector<PointTask> tasks;
  double time_limit = 0;  ///< Seconds, for each.
};

/// Told how many of the tasks have ended.
using BatchProgress = std::function<void(Index ended)>;

/// Runs each task in a process of its own, `jobs` at a time. A crash or the time limit gives a failed
/// outcome.
void run_in_processes(const Batch& batch, Index jobs, const BatchProgress& progress);

}  // namespace tilesim::sim
