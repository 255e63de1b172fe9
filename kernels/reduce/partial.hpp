#pragma once

#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {

/// The op for one part of a reduction whose reduced axes are cut. `count` elements make each whole result.
OpPtr partial_reduction(const std::string& name, const FusedReduction& fused, Index count, const Part& part);

}  // namespace tilesim::kernels
