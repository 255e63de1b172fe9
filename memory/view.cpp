#include "memory/view.hpp"

#include <cstdlib>

namespace tilesim::memory {

View View::sliced(Index axis, Index start, Index count, Index step) const {
  return {shape.with(axis, count), strides.with(axis, strides[axis] * step), offset + start * strides[axis]};
}

View View::sliced(const Box& box) const {
  View result{box.extent, strides, offset};
  for (int axis = 0; axis < rank(); ++axis) result.offset += box.origin[axis] * strides[axis];
  return result;
}

View View::broadcast(const Dims& wider) const {
  View result{wider, Dims::filled(wider.size(), 0), offset};
  const int added = wider.size() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

std::optional<View> View::reshaped(const Dims& other) const {
  View result{other, other, offset};
  // From the last axis on, a stretch is a run of old axes that one stride walks; new axes divide it up.
  int unread = rank();
  Index stretch = 1;
  Index stride = 1;
  for (int axis = other.size() - 1; axis >= 0; --axis) {
    while (stretch % other[axis] != 0) {
      const int old = --unread;
      if (shape[old] == 1) continue;
      if (stretch == 1) stride = strides[old];
      if (strides[old] != stride * stretch) return std::nullopt;
      stretch *= shape[old];
    }
    result.strides[axis] = stride;
    stride *= other[axis];
    stretch /= other[axis];
  }
  return result;
}

bool View::is_dense() const {
  Index expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

Dims View::storage_order() const {
  Dims order = Dims::iota(rank());
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return std::abs(strides[a]) > std::abs(strides[b]); });
  return order;
}

bool View::is_permutation_of(Index elements) const {
  return offset == 0 && shape.product() == elements && transposed(storage_order()).is_dense();
}

}  // namespace tilesim::memory
