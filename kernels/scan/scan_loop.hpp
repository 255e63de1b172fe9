#pragma once

#include "graph/program_builder.hpp"

namespace tilesim::kernels {

/// One turn of a scan, of primitive ops only.
struct Turn {
  Graph graph;
  std::vector<TensorId> inputs;   ///< States, sequences, constants.
  std::vector<TensorId> outputs;  ///< States, sequences, sums.
  int states = 0;
  int sequences_in = 0;
  int sequences_out = 0;
  Index count = 0;
  bool reverse = false;
};

/// The variant of each node of a turn that has any.
using TurnPlan = std::map<int, Variant>;

Values lower_scan(const Lowering& lowering, const Turn& turn, const TurnPlan& plan);

}  // namespace tilesim::kernels
