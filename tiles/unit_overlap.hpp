#pragma once

#include "tiles/pricing.hpp"

namespace tilesim::tiles {

/// The vector unit takes a product's results as they come, and makes the next product's operands ahead of it.
/// Takes the time that it so works beside the matrix unit off its codelets' prices.
void overlap_units(const Program& program, double share, std::vector<StepPrice>& prices);

}  // namespace tilesim::tiles
