#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/numbers.hpp"

namespace tilesim {

/// The highest rank of a user's tensor.
inline constexpr int kMaxRank = 8;

/// A short list of integers, one per axis, that never touches the heap: a shape, an index, strides or axes.
class Dims {
 public:
  /// Kernels add up to two axes of their own.
  static constexpr int kCapacity = kMaxRank + 2;

  Dims() = default;
  Dims(std::initializer_list<Index> values) {
    for (const Index value : values) push_back(value);
  }
  explicit Dims(const std::vector<Index>& values) {
    for (const Index value : values) push_back(value);
  }
  static Dims filled(int size, Index value);
  /// 0, 1, ..., size - 1.
  static Dims iota(int size);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Index& operator[](Index axis) { return values_[axis]; }
  Index operator[](Index axis) const { return values_[axis]; }
  Index& back() { return values_[size_ - 1]; }
  Index back() const { return values_[size_ - 1]; }
  Index* begin() { return values_.data(); }
  Index* end() { return values_.data() + size_; }
  const Index* begin() const { return values_.data(); }
  const Index* end() const { return values_.data() + size_; }

  void push_back(Index value) {
    if (size_ == kCapacity) refuse("a tensor may have at most {} axes", kMaxRank);
    values_[size_++] = value;
  }
  bool contains(Index value) const { return std::find(begin(), end(), value) != end(); }

  /// The number of elements of this shape. Refuses one that overflows.
  Index product() const {
    Index result = 1;
    for (const Index value : *this) result = checked_mul(result, value);
    return result;
  }
  /// The row-major strides of this shape, in elements.
  Dims strides() const;
  Dims sub(int from, int to) const;
  Dims with(Index axis, Index value) const;
  Dims inserted(Index axis, Index value) const;
  Dims erased(Index axis) const;
  Dims joined(const Dims& tail) const;
  /// result[i] = (*this)[axes[i]].
  Dims picked(const Dims& axes) const;

  bool operator==(const Dims& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  std::array<Index, kCapacity> values_{};
  int size_ = 0;
};

/// "[2, 3]".
std::string to_string(const Dims& dims);

/// Counts a negative axis from the end, and refuses one out of range.
int normalize_axis(Index axis, int rank);

/// The shape that NumPy's broadcasting gives; refuses shapes that do not broadcast.
Dims broadcast_shapes(const Dims& a, const Dims& b);

/// The permutation that undoes `order`.
Dims inverse_permutation(const Dims& order);

/// Steps `index` through `shape` in row-major order. Returns false after the last element.
inline bool advance(Dims& index, const Dims& shape) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// A rectangular part of a tensor.
struct Box {
  Dims origin;
  Dims extent;

  static Box whole(const Dims& shape) { return {Dims::filled(shape.size(), 0), shape}; }
  int rank() const { return extent.size(); }
  Index end(Index axis) const { return origin[axis] + extent[axis]; }
  Index elements() const { return extent.product(); }
  bool operator==(const Box&) const = default;
};

/// Has a zero extent where the boxes do not meet.
Box intersect(const Box& a, const Box& b);

}  // namespace tilesim
