#pragma once

#include "sim/runtime/job.hpp"

namespace tilesim::sim {

inline constexpr Index kLargestGlobalBatch = Index{1} << 30;

/// What `tilesim plan` is asked for.
struct PlanGoal {
  int chips = 0;
  Index global_batch = 0;  ///< 0: any.
  double max_seconds = 0;  ///< Of one step; 0: any.
};

/// The keys that the search chooses.
struct PodPlan {
  enum Recompute : int { kNothing, kButProducts, kAll };
  enum Shared : int { kNoState, kOptimizer, kWeights };

  int replicas = 1;
  int tensor = 1;
  int context = 1;
  int expert = 1;
  int stages = 1;  ///< The chips of a pipeline.
  Index batch = 1;
  Index micro_batches = 1;
  int recompute = kNothing;
  int shared = kNoState;

  int shards() const { return tensor * context * expert; }
  int chips() const { return replicas * stages * shards(); }
  auto layout() const { return std::tie(replicas, tensor, context, expert, stages); }
};

/// The plans that the user's settings and the goal leave open.
class PlanSpace {
 public:
  explicit PlanSpace(const JobSpec& spec);

  const Job& job() const { return job_; }
  /// As the model file and the user's settings have it.
  const PodPlan& given() const { return given_; }
  bool chooses_batch() const { return chooses_batch_; }

  /// That the keys which the user has set take.
  Index fewest_chips() const;
  /// The simpler first.
  std::vector<PodPlan> list(const PlanGoal& goal) const;
  /// The user's settings, and those that make the plan.
  Settings settings_for(const PodPlan& plan) const;

 private:
  bool is_open(const std::string& key) const { return !settings_.contains("plan." + key); }
  bool chooses_stages() const {
    return is_open("stages") && is_open("stage_starts") && is_open("stage_chips");
  }
  std::vector<PodPlan> layouts(const PlanGoal& goal) const;
  std::vector<std::pair<Index, Index>> batches(const PlanGoal& goal, const PodPlan& layout) const;

  Job job_;
  Settings settings_;
  PodPlan given_;
  bool chooses_batch_ = false;
};

}  // namespace tilesim::sim
