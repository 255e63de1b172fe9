#pragma once

#include "sim/runtime/job.hpp"
#include "traces/sweep_results.hpp"

namespace tilesim::sim {

/// A job that was run with other settings.
struct Trial {
  traces::Outcome outcome;
  double fullness = 0;  ///< Of main memory if that has the weights and the TCM suffices; else of the fuller.
  Index work = 0;       ///< A measure of the host's time that does not depend on the host.
  bool is_fullest_on_tiles = true;

  bool fits() const { return outcome.status == traces::PointStatus::Ok; }
  double samples_per_second() const { return static_cast<double>(outcome.samples) / outcome.seconds; }
};

/// Runs the job without values under each of the settings, on all cores. A refusal becomes a failed outcome.
std::vector<Trial> run_trials(const JobSpec& spec, const std::vector<Settings>& settings);

/// Runs the flags of each of the report's limits, and notes their gain: 0 if the job then does not fit.
void measure_gains(const JobSpec& spec, traces::Report& report);

}  // namespace tilesim::sim
