#pragma once

#include "sim/runtime/job.hpp"

namespace tilesim::sim {

struct TrainSpec {
  JobSpec job;
  /// Input name to a .npy or IDX file.
  std::map<std::string, std::string> data_files;
  std::map<std::string, std::string> test_files;
  std::optional<Index> batch;
  std::optional<Index> steps;   ///< Default: one pass over the data.
  std::vector<Field> training;  ///< Keys of `training` that win over the model's.
};

struct TrainResult {
  JobResult last_step;   ///< Its report has the losses and the accuracy.
  NamedTensors weights;  ///< Empty if the model does not fit.
};

/// Runs the steps on one machine, whose memory keeps the weights between them. Refuses to go on once the loss
/// is not finite.
TrainResult train(const TrainSpec& spec);

}  // namespace tilesim::sim
