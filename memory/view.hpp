#pragma once

#include <optional>

#include "base/dims.hpp"

namespace tilesim::memory {

/// Another way to index a tensor, as in NumPy: element `i` of the view is the tensor's element number
/// offset + i . strides, counted row-major. A stride of 0 broadcasts; a negative one reverses.
struct View {
  Dims shape;
  Dims strides;
  Index offset = 0;

  static View dense(const Dims& shape) { return {shape, shape.strides(), 0}; }

  int rank() const { return shape.size(); }
  /// Axis i of the result is axis order[i] of this.
  View transposed(const Dims& order) const { return {shape.picked(order), strides.picked(order), offset}; }
  /// `count` elements of one axis, from `start`, `step` apart.
  View sliced(Index axis, Index start, Index count, Index step = 1) const;
  View sliced(const Box& box) const;
  View broadcast(const Dims& wider) const;
  /// Nothing if no strides can express the new shape.
  std::optional<View> reshaped(const Dims& other) const;

  bool is_dense() const;
  /// The order of axes from the largest stride to the smallest.
  Dims storage_order() const;
  /// Whether the view shows each of a tensor's `elements` once, with only its axes reordered or regrouped.
  bool is_permutation_of(Index elements) const;

  bool operator==(const View&) const = default;
};

}  // namespace tilesim::memory
