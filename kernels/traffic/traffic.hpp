#pragma once

#include "graph/op.hpp"

namespace tilesim::kernels {

/// How many chips a `traffic` node spans; 1 for any other op.
int chips_spanned(const Op& op);

}  // namespace tilesim::kernels
