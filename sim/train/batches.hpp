#pragma once

#include "sim/runtime/session.hpp"
#include "sim/train/data_file.hpp"

namespace tilesim::sim {

using DataFiles = std::map<std::string, DataFile>;

/// Cuts data into the feeds of successive steps. Rows are taken in order, and wrap round.
class Batches {
 public:
  /// Refuses files that name no input, do not suit theirs, or differ in their number of rows. Conversions are
  /// added to the model's notes.
  Batches(DataFiles files, compiler::Model& model);

  const NamedTensors& data() const { return data_; }
  Index rows() const { return data_.begin()->second.shape[0]; }
  /// Over all micro-batches and replicas.
  Index rows_per_step() const { return rows_per_step_; }
  Index steps_per_pass() const { return ceil_div(rows(), rows_per_step_); }
  /// Adds the step's rows to `feeds`.
  NamedTensors feeds(Index step, NamedTensors feeds) const;

 private:
  NamedTensors data_;
  Index rows_per_step_ = 0;
  Index replicas_;
};

/// The names of the inputs that the tensor is computed from, other than those with a default value.
std::vector<std::string> inputs_behind(graph::Tensor tensor);

}  // namespace tilesim::sim
