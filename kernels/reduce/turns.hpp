#pragma once

#include "kernels/reduce/reduce.hpp"

// A reduction of more than the TCM holds takes its input from main memory a part at a time. Strips of its
// output cannot do that, since each of them reads the reduced axes whole.
namespace tilesim::kernels {

/// The first variant, which has no plan, runs in one turn. None where all tensors stay on the tiles.
std::vector<Variant> plan_turns(const Planning& planning, const Dims& axes);

Values lower_in_turns(const Lowering& lowering, const std::string& name, const FusedReduction& fused);

}  // namespace tilesim::kernels
