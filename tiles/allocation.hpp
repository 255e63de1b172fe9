#pragma once

#include <vector>

#include "memory/packing.hpp"
#include "tiles/liveness.hpp"
#include "tiles/pricing.hpp"

namespace tilesim::tiles {

/// Where every variable lies, and how full that leaves the memories. A program that does not fit gets one
/// too.
struct Allocation {
  std::vector<Lifetime> lifetimes;
  /// For each variable, an address on each of its grid's tiles. Empty unless asked for, except in main
  /// memory.
  std::vector<std::vector<Bytes>> addresses;
  std::vector<traces::TileReport> tiles;
  std::vector<traces::BytesByCategory> live;  ///< For each step, over all tiles.
  std::vector<Bytes> live_tile_bytes;         ///< For each step, on the fullest tile.
  int fullest_tile = 0;
  Bytes peak_main_bytes = 0;
  Bytes peak_shared_bytes = 0;
  Bytes code_bytes = 0;  ///< With stacks and what is reserved, on the tile that has most.

  Bytes peak_tile_bytes() const { return tiles[fullest_tile].peak_bytes; }
  bool uses_dma() const { return peak_main_bytes + peak_shared_bytes > 0; }
  bool fits(const Target& target) const {
    return peak_tile_bytes() <= target.tcm.size && peak_main_bytes <= target.main.size;
  }
};

/// Allocates each tile in time order, best fit. Code and long-lived variables grow from the bottom of the
/// memory, and short-lived ones from the top, so that neither leaves gaps among the other. If a chip of
/// few tiles overflows so, it is packed.
Allocation allocate(const Program& program, const TileCosts& code, const Target& target, bool keep_addresses);

/// One block for each variable, at the same address on every tile. Nothing for a program that would take too
/// long to pack.
std::optional<memory::Packing> pack(const Program& program, const Allocation& allocation,
                                    const Target& target);
Allocation allocate(const Program& program, const TileCosts& code, const Target& target, bool keep_addresses,
                    const memory::Packing& packing);

/// What a variable takes on the tile that has most of it.
Bytes fullest_cell(const Variable& variable, const Target& target);

}  // namespace tilesim::tiles
