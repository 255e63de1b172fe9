#pragma once

#include "sim/explore/sweep.hpp"
#include "sim/runtime/job.hpp"

namespace tilesim::sim {

JobSpec job_spec(const Point& point);

/// "tilesim run ...", for a shell.
std::string run_command(const Point& point);

/// Whatever goes wrong becomes the outcome.
traces::Outcome run_point(const Point& point);

}  // namespace tilesim::sim
