#pragma once

#include <array>

#include "graph/types.hpp"

namespace tilesim::graph {

class LayerCall;

/// How a kernel slides along one axis of an image.
struct Slide {
  Index size = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_before = 0;
  Index pad_after = 0;

  /// The input elements from the kernel's first tap to its last.
  Index reach() const { return (size - 1) * dilation + 1; }
  /// Refuses a kernel that does not fit the padded input.
  Index output_extent(Index input_extent) const;
  /// Where output `position` puts its first tap; negative within the padding.
  Index first_input(Index position) const { return position * stride - pad_before; }
  /// With TensorFlow's SAME padding, which puts the odd element after.
  Slide with_same_padding(Index input_extent) const;
  /// For `count` outputs from `first`: the input interval that they read, and the slide over just that
  /// interval.
  struct Part;
  Part part(Index input_extent, Index first, Index count) const;

  bool operator==(const Slide&) const = default;
};

struct Slide::Part {
  Index input_begin = 0;
  Index input_extent = 0;
  Slide slide;
};

/// Over height, then width.
using Window = std::array<Slide, 2>;

/// Applies the layer's `padding` (valid, same, or [[top, bottom], [left, right]]) for an NHWC image.
Window with_layer_padding(Window window, const LayerCall& call, const Dims& image);

}  // namespace tilesim::graph
