// Makes the parts of a chip that a user of the library can replace.
#pragma once

#include "exchange/carrier.hpp"
#include "memory/access.hpp"
#include "tiles/loaded_program.hpp"

namespace tilesim::sim {

/// What stands behind one chip's ports. Each is null if the program has no use for it.
struct ChipParts {
  std::unique_ptr<memory::Memory> main;
  std::unique_ptr<memory::Memory> shared;
  std::unique_ptr<exchange::Carrier> carrier;
};

ChipParts make_parts(int chip, const tiles::Target& target, const tiles::Allocation& allocation, bool values);

/// Whether an exchange may take another time than it is priced at.
bool needs_carrier(const tiles::Target& target, const tiles::Allocation& allocation);

/// Whether the parts answer alike whenever they are asked alike. A DRAM does not, and a user's own may not.
bool parts_are_steady(const tiles::Target& target);

}  // namespace tilesim::sim
