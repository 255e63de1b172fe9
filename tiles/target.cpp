#include "tiles/target.hpp"

namespace tilesim::tiles {

const MatrixMode* find_matrix_mode(const TileSpec& tile, memory::DType input, memory::DType partials) {
  const MatrixMode* best = nullptr;
  for (const MatrixMode& mode : tile.matrix.modes) {
    const bool precise_enough = mode.partials == partials || memory::bits_of(mode.partials) == 32;
    if (mode.input != input || !precise_enough) continue;
    const auto merit = [&](const MatrixMode& other) {
      return std::pair(other.macs_per_cycle(), other.partials == partials);
    };
    if (best == nullptr || merit(mode) > merit(*best)) best = &mode;
  }
  return best;
}

Index vector_lanes(const TileSpec& tile, memory::DType dtype) {
  return std::max<Index>(1, tile.vector.bytes / memory::bytes_of(dtype));
}

Index rows_in_vector(const TileSpec& tile) {
  return std::max<Index>(1, tile.vector.bytes / tile.vector.row_bytes);
}

double peak_macs_per_cycle(const TileSpec& tile, memory::DType input, memory::DType partials) {
  double peak =
      static_cast<double>(vector_lanes(tile, input) * tile.vector.workers) / tile.vector.issue_cycles;
  if (memory::bits_of(input) <= 16) peak = std::max(peak, tile.matrix.grouped_macs_per_cycle);
  const MatrixMode* mode = find_matrix_mode(tile, input, partials);
  return mode == nullptr ? peak
                         : std::max(peak, mode->macs_per_cycle() * static_cast<double>(tile.matrix.units));
}

Cycles slot_cycles(const TileSpec& tile, double slots) {
  return whole_cycles(slots * tile.vector.issue_cycles);
}

}  // namespace tilesim::tiles
