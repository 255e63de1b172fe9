#pragma once

#include "compiler/passes/training/training.hpp"

// The passes that spread a step over chips, in the order in which they run. On one chip they do nothing.
namespace tilesim::compiler {

/// Settles plan.replicas and plan.stages, and refuses a plan that the machine has too few chips for.
void count_chips(Model& model, const tiles::Target& target);

/// The passes after cut_stages().
using FinishStep = std::function<Executable(Executable)>;

/// Gives each node of the forward graph its stage, and finishes the step. Unless the user names the cuts, it
/// finishes it first on one chip, to time the layers, and again with other cuts if a stage does not fit.
Executable cut_stages(Executable forward, bool trains, const FinishStep& finish);

/// Keeps each weight and its gradient on one stage. A weight that a later stage also reads has a copy there,
/// which is a weight of its own from autodiff until the updates are made.
class StageWeights {
 public:
  explicit StageWeights(Model& model);

  /// Also asks for the gradients of the requested weights' copies.
  Request with_copies(Request request) const;
  void claim(Gradients& gradients) const;
  /// Gives every copy the sum of all copies' gradients.
  void sum_copies(Gradients& gradients) const;
  /// Where stages share a chip they also share a weight, which must be updated only once.
  void drop_copies_on_one_chip(Gradients& gradients) const;
  /// Each copy's original.
  const std::map<TensorId, TensorId>& originals() const { return original_of_; }
  /// From now on, the copies are one tensor that several stages hold.
  void merge_copies() const;

 private:
  TensorId on_stage(TensorId id, int stage);

  Graph& graph_;
  const PlanOptions& plan_;
  std::map<TensorId, int> stage_of_;
  std::map<TensorId, TensorId> original_of_;
  std::map<TensorId, Node> fixed_makers_;  ///< Of what depends on weights and constants alone.
  std::map<std::pair<TensorId, int>, TensorId> copies_;
};

/// The gradients, with those of weights averaged over the replicas, in buckets.
Gradients average_replicas(Model& model, const tiles::Target& target, Gradients gradients);

bool shards_optimizer(const Model& model);

/// In place of add_updates(): each replica gets the mean of a share of each bucket, updates that share of the
/// weights, and gathers the others. Takes each replica's own gradients.
void add_sharded_updates(Model& model, const tiles::Target& target, const Gradients& gradients);

/// The nodes of each chip's program. A pipeline's stage runs one micro-batch forward and an earlier one
/// backward in each turn of one loop. Runs after order_step().
std::vector<std::vector<Node>> split_pipeline(Model& model);

/// How many micro-batches a stage takes forward before it takes the first backward.
inline Index backward_delay(const PlanOptions& plan, int stage) {
  // Stages that share a chip keep in step, so a micro-batch takes a turn for each stage, both ways.
  const Index turns_per_stage = plan.programs() < plan.stages ? 2 : 1;
  return std::min<Index>(turns_per_stage * (plan.stages - 1 - stage), plan.micro_batches - 1);
}

}  // namespace tilesim::compiler
