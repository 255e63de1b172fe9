#pragma once

#include "memory/view.hpp"
#include "tiles/codelet.hpp"
#include "tiles/loop_index.hpp"

namespace tilesim::kernels {

/// Decides which elements are kept, whichever tile holds them.
struct DropoutMask {
  double rate = 0;
  std::uint64_t stream = 0;  ///< Tells one dropout's random numbers from another's.
  memory::View draws;        ///< For each element, the number of its random draw.
  int uniform_bits = 0;  ///< Not 0: in place of the mask, the draws themselves, as fractions of so many bits.
  tiles::LoopIndex first_draw;  ///< Added to every number, for a part of the op.
};

/// With an input, gives it masked and scaled. Without, gives the mask.
tiles::CodeletPtr dropout_codelet(const DropoutMask& mask);

}  // namespace tilesim::kernels
