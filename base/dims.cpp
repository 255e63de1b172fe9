#include "base/dims.hpp"

namespace tilesim {

Dims Dims::filled(int size, Index value) {
  Dims result;
  for (int axis = 0; axis < size; ++axis) result.push_back(value);
  return result;
}

Dims Dims::iota(int size) {
  Dims result;
  for (int axis = 0; axis < size; ++axis) result.push_back(axis);
  return result;
}

Dims Dims::strides() const {
  Dims result = *this;
  Index stride = 1;
  for (int axis = size_ - 1; axis >= 0; --axis) {
    result[axis] = stride;
    stride *= values_[axis];
  }
  return result;
}

Dims Dims::sub(int from, int to) const {
  Dims result;
  for (int axis = from; axis < to; ++axis) result.push_back(values_[axis]);
  return result;
}

Dims Dims::with(Index axis, Index value) const {
  Dims result = *this;
  result[axis] = value;
  return result;
}

Dims Dims::inserted(Index axis, Index value) const {
  Dims result = *this;
  result.push_back(value);
  std::rotate(result.begin() + axis, result.end() - 1, result.end());
  return result;
}

Dims Dims::erased(Index axis) const {
  return sub(0, static_cast<int>(axis)).joined(sub(static_cast<int>(axis) + 1, size_));
}

Dims Dims::joined(const Dims& tail) const {
  Dims result = *this;
  for (const Index value : tail) result.push_back(value);
  return result;
}

Dims Dims::picked(const Dims& axes) const {
  Dims result;
  for (const Index axis : axes) result.push_back(values_[axis]);
  return result;
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(dims[axis]);
  }
  return text + "]";
}

int normalize_axis(Index axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  const int skipped = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = result[skipped + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      refuse("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (int axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Box intersect(const Box& a, const Box& b) {
  Box result = a;
  for (int axis = 0; axis < a.rank(); ++axis) {
    result.origin[axis] = std::max(a.origin[axis], b.origin[axis]);
    result.extent[axis] = std::max<Index>(0, std::min(a.end(axis), b.end(axis)) - result.origin[axis]);
  }
  return result;
}

}  // namespace tilesim
