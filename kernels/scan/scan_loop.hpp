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

struct TurnPlan {
  std::map<int, Variant> variants;  ///< Of each node that has any.
  bool streams_sequences = false;   ///< They lie in main memory, and move a turn at a time.
  bool streams_constants = false;   ///< Those in main memory are loaded again at every turn.
};

Values lower_scan(const Lowering& lowering, const Turn& turn, const TurnPlan& plan);

}  // namespace tilesim::kernels
