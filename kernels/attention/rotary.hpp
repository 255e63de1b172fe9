#pragma once

#include "kernels/attention/position.hpp"

namespace tilesim::kernels {

/// Of the first 2 n features, i and i + n turn as a pair. Any others stay as they are.
struct Rotation {
  std::vector<double> frequencies;  ///< Of the n pairs, in radians for each position.
  double amplitude = 1;             ///< Multiplies the turned features.

  /// With the frequencies 1 / max_wavelength^(2 i / features).
  static Rotation plain(Index features, double max_wavelength);
};

/// Each tensor is [batch, positions, ..., depth], with the same positions.
Tensors rotary(const Tensors& tensors, const Rotation& rotation, const Position& position);

}  // namespace tilesim::kernels
