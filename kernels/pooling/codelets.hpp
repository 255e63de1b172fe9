#pragma once

#include "graph/fingerprint.hpp"
#include "tiles/codelet.hpp"

namespace tilesim::kernels {

enum class Pooling { Max, Average, AverageWithPadding };

struct PoolSpec {
  Pooling pooling = Pooling::Max;
  Window window;
  Dims image;  ///< The input's shape.

  std::string name() const { return pooling == Pooling::Max ? "max_pool2d" : "avg_pool2d"; }
  Index taps() const { return window[0].size * window[1].size; }
};

inline void describe(Fingerprint& print, const PoolSpec& spec) {
  print.add(spec.pooling, spec.window, spec.image);
}

/// Takes a cell of the image with its halo.
tiles::CodeletPtr pool_codelet(const PoolSpec& spec);

/// Takes the gradients of the windows that touch its cell, and for max pooling those windows of the image.
/// Its output's first element is element `origin` of the image.
tiles::CodeletPtr pool_gradient_codelet(const PoolSpec& spec, const Dims& origin);

}  // namespace tilesim::kernels
