#pragma once

#include "kernels/recurrent/cell.hpp"

namespace tilesim::kernels {

struct RecurrenceInputs {
  Tensor x;  ///< [steps, batch, features].
  Tensor kernel;
  Tensor bias;
  Tensors states;
  Tensors weights;  ///< The cell's.
  Tensor valid;     ///< bool [steps, batch, 1], or none.
};

/// Runs a cell over time. Returns h at every step, [steps, batch, units], and then the final states.
Tensors recurrence(const CellPtr& cell, const RecurrenceInputs& inputs, const RecurrentOptions& options);

}  // namespace tilesim::kernels
