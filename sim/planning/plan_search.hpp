#pragma once

#include "sim/planning/pod_plan.hpp"
#include "traces/sweep_results.hpp"

namespace tilesim::sim {

struct FoundPlan {
  Settings settings;  ///< With the user's own.
  traces::Outcome outcome;
};

/// A plan that a user would think of, and that is not the best.
struct Rival {
  std::string name;
  Settings settings;
  std::string verdict;
};

struct PlanResults {
  std::vector<FoundPlan> candidates;  ///< The best first. None if nothing fits.
  std::vector<Rival> rivals;
  Index plans = 0;
  Index plans_run = 0;
};

/// Seeks the most samples a second. The effort falls with the size of the programs, and the result does not
/// depend on the host's speed.
PlanResults find_plans(const JobSpec& spec, const PlanGoal& goal);

/// For a goal that no plan meets: a plan on as few further chips as were found to do.
std::optional<FoundPlan> find_fewest_chips(JobSpec spec, PlanGoal goal);

}  // namespace tilesim::sim
