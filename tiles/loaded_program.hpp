#pragma once

#include "tiles/allocation.hpp"
#include "tiles/in_place.hpp"
#include "tiles/overlap.hpp"

namespace tilesim::tiles {

/// All that a chip needs to run a program.
struct LoadedProgram {
  Program program;
  Pricing pricing;
  Allocation allocation;
};

inline LoadedProgram load_program(Program program, const Target& target, bool keep_addresses) {
  reuse_dying_inputs(program);
  overlap_collectives(program, target);
  Pricing pricing = price_program(program, target);
  Allocation allocation = allocate(program, pricing.tiles, target, keep_addresses);
  return {std::move(program), std::move(pricing), std::move(allocation)};
}

}  // namespace tilesim::tiles
