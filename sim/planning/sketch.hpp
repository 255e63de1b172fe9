#pragma once

#include "sim/planning/pod_plan.hpp"

namespace tilesim::sim {

/// A model's totals, and what they say about a plan without compiling it. The bounds hold. The guesses only
/// say which plan to try next, after the search has scaled them to the nearest plan that it has run.
class Sketch {
 public:
  Sketch(const JobSpec& spec, const PlanSpace& space);

  /// What one chip has in all the memories that the placement uses.
  double capacity_bytes() const { return capacity_bytes_; }
  double least_bytes(const PodPlan& plan) const;
  double least_seconds(const PodPlan& plan) const;
  double likely_bytes(const PodPlan& plan) const;
  double likely_seconds(const PodPlan& plan) const;

 private:
  /// Of the forward pass of one micro-batch.
  struct Totals {
    double product_flops = 0;
    double most_flops = 0;  ///< Of one product.
    double result_bytes = 0;
    double product_bytes = 0;   ///< The results of products with weights.
    double crossing_bytes = 0;  ///< The input or the result of each, whichever is smaller.
    double block_bytes = 0;     ///< Each block's result, and all that one block makes in both passes.
    double cache_bytes = 0;
  };

  static Totals total_up(const graph::Graph& graph);
  double at_batch(const PodPlan& plan, double Totals::*total) const;
  /// A chip's share of the weights, when they are gathered.
  double weight_share(const PodPlan& plan) const;

  tiles::Target target_;
  bool trains_;
  bool uses_main_memory_;
  Index first_batch_ = 1;
  Totals first_;
  Totals per_row_;
  double weight_bytes_ = 0;
  double expert_bytes_ = 0;
  double state_bytes_ = 0;
  double nodes_ = 0;
  double products_ = 0;
  double capacity_bytes_ = 0;
  double flops_per_second_ = 0;
};

}  // namespace tilesim::sim
