#pragma once

#include "graph/op.hpp"
#include "graph/value.hpp"
#include "tiles/target.hpp"

namespace tilesim::kernels {

/// A softmax along the last axis, after one more block of it. All but the weights have one float32 a row.
struct RunningSoftmax {
  Value weights;  ///< exp(score - maximum).
  /// Brings sums that the earlier blocks weighted to the new maximum. Nothing for the first block.
  std::optional<Value> rescale;
  Values statistics;  ///< The maximum and the sum of the weights, for the next block.
  /// In their place after the last block: 1 / that sum, and the logarithm of the sum of exp(score). A row
  /// whose scores are all -infinity has no weight.
  Value inverse_sum;
  Value log_sum;
};

/// Its vector work for each score, in slots for a vector of float32.
double running_softmax_slots(const tiles::VectorUnitSpec& unit);

/// `earlier` are the statistics of the block before, if there is one.
RunningSoftmax lower_running_softmax(ProgramBuilder& builder, const Value& scores, DType weight_type,
                                     const Values& earlier, bool finishes);

}  // namespace tilesim::kernels
