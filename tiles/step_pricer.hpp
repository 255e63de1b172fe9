#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "tiles/pricing.hpp"

namespace tilesim::tiles {

/// A step's price, and each tile's part in it. The lists are empty for a step that occupies no tile.
struct PricedStep {
  StepPrice price;
  std::vector<Cycles> busy;  ///< For each of the chip's tiles; 0 if it takes no part.
  std::vector<std::int32_t> exchange_code;
};

using Routines = std::unordered_set<std::uint64_t>;

PricedStep price_compute_set(const Program& program, const ComputeSet& set, const Target& target);
/// `routines` has the outlined transfers whose code is already on the tiles, and gains this exchange's.
PricedStep price_exchange(const Program& program, const Exchange& exchange, const Target& target,
                          Routines& routines);
PricedStep price_dma(const Program& program, const DmaStart& dma, const Target& target);

/// Counts Crouton padding, which travels with its chunk.
double element_bytes(const Variable& variable);
/// Equal for transfers that move the same cells between the same tiles.
std::uint64_t routine_of(const Program& program, const Transfer& transfer);

/// The chip's number for one of a mapping's tiles.
inline int chip_tile(const memory::Mapping& mapping, int tile, int tile_count) {
  const int sum = mapping.first_tile + tile;
  return sum < tile_count ? sum : sum - tile_count;
}

/// The reverse; may lie past the grid's span.
inline int grid_tile(const memory::Mapping& mapping, int tile, int tile_count) {
  const int difference = tile - mapping.first_tile;
  return difference >= 0 ? difference : difference + tile_count;
}

}  // namespace tilesim::tiles
