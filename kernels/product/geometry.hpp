#pragma once

#include <array>

#include "graph/types.hpp"
#include "graph/window.hpp"

namespace tilesim::kernels {

/// The loops of a product. The first five index its output; the others are summed over.
enum Loop : int {
  kBatch,
  kRows,
  kColumns,
  kGroups,
  kFilters,
  kKernelRows,
  kKernelColumns,
  kChannels,
  kLoopCount
};

using Loops = std::array<Index, kLoopCount>;

constexpr bool is_summed(int loop) { return loop >= kKernelRows; }

/// Every matrix product and convolution, forward or backward, as one grouped convolution:
///
///     x [batch, height, width, groups, channels]
///     w [kernel rows, kernel columns, channels, groups, filters]
///     y [batch, rows, columns, groups, filters]
///
/// A matrix product has one pixel and one tap.
struct Geometry {
  Loops loops{};
  std::array<Index, 2> image{};  ///< x's height and width.
  Window window;
  DType x_type = DType::Float32;
  DType w_type = DType::Float32;
  bool is_batch = false;  ///< Of matrix products, or a part of one.

  static Geometry of(const TensorType& x, const TensorType& w, const Window& window) {
    return {{x.shape[0], window[0].output_extent(x.shape[1]), window[1].output_extent(x.shape[2]), x.shape[3],
             w.shape[4], w.shape[0], w.shape[1], w.shape[2]},
            {x.shape[1], x.shape[2]},
            window,
            x.dtype,
            w.dtype};
  }

  Dims x_shape() const { return {loops[kBatch], image[0], image[1], loops[kGroups], loops[kChannels]}; }
  Dims y_shape() const {
    return {loops[kBatch], loops[kRows], loops[kColumns], loops[kGroups], loops[kFilters]};
  }

  /// The input elements that so many outputs and taps read along an image axis.
  Index reach(int axis, Index outputs, Index taps) const {
    return (outputs - 1) * window[axis].stride + (taps - 1) * window[axis].dilation + 1;
  }
};

constexpr Index pixels_of(const Loops& loops) { return loops[kBatch] * loops[kRows] * loops[kColumns]; }
constexpr Index taps_of(const Loops& loops) { return loops[kKernelRows] * loops[kKernelColumns]; }
constexpr Index outputs_of(const Loops& loops) { return pixels_of(loops) * loops[kGroups] * loops[kFilters]; }
constexpr Index weights_of(const Loops& loops) {
  return taps_of(loops) * loops[kChannels] * loops[kGroups] * loops[kFilters];
}

}  // namespace tilesim::kernels
