#pragma once

#include "sim/runtime/job.hpp"
#include "sim/train/batches.hpp"

namespace tilesim::sim {

/// Measures how often a classifier's largest logit is the label's. The logits are those of the last softmax
/// or cross-entropy behind the loss, and the labels are the data that the logits do not depend on.
class AccuracyTest {
 public:
  /// `job` holds the model for inference. Refuses one that is no classifier.
  AccuracyTest(Job job, const std::string& loss, DataFiles files);

  const std::vector<std::string>& notes() const { return job_.model.notes; }
  /// From 0 to 1.
  double run(const NamedTensors& weights) &&;

 private:
  Job job_;
  Batches batches_;
  std::vector<double> labels_;  // The class of each prediction.
};

}  // namespace tilesim::sim
