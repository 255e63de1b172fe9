#include "graph/value.hpp"

#include <cstdlib>

namespace tilesim::graph {
namespace {

Index floor_div(Index numerator, Index denominator) {
  return numerator >= 0 ? numerator / denominator : -ceil_div(-numerator, denominator);
}

Dims unravel(Index position, const Dims& shape) {
  Dims index = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

/// The box in `to` that holds the same elements as `box` does in `from`, if there is one.
std::optional<Box> reshaped_box(const Box& box, const Dims& from, const Dims& to) {
  Box result;
  int old_end = 0;
  int new_end = 0;
  // Takes the shortest runs of old and new axes that have as many elements.
  while (new_end < to.size()) {
    const int new_begin = new_end;
    Index old_size = 1;
    Index new_size = to[new_end++];
    Index first = 0;
    Index last = 0;
    Index count = 1;
    while (old_size != new_size) {
      if (old_size > new_size) {
        new_size *= to[new_end++];
        continue;
      }
      first = first * from[old_end] + box.origin[old_end];
      last = last * from[old_end] + box.end(old_end) - 1;
      count *= box.extent[old_end];
      old_size *= from[old_end++];
    }
    const Dims group = to.sub(new_begin, new_end);
    const Dims origin = unravel(first, group);
    Dims extent = unravel(last, group);
    for (int axis = 0; axis < group.size(); ++axis)
      extent[axis] = std::max<Index>(0, extent[axis] - origin[axis] + 1);
    if (last - first + 1 != count || extent.product() != count) return std::nullopt;
    result = {result.origin.joined(origin), result.extent.joined(extent)};
  }
  return result;
}

}  // namespace

Value::Value(VariableId variable, const TensorType& type)
    : Value(type, {{variable, memory::View::dense(type.shape), Dims::filled(type.shape.size(), 0)}}) {}

Value::Value(const TensorType& type, std::vector<Piece> pieces, double fill)
    : type_(type), pieces_(std::move(pieces)), fill_(fill) {}

std::optional<Value> Value::concatenate(const std::vector<Value>& parts, int axis) {
  TensorType type = parts.front().type();
  type.shape[axis] = 0;
  std::vector<Piece> pieces;
  std::optional<double> fill;
  for (const Value& part : parts) {
    if (part.has_gaps()) {
      if (fill && *fill != part.fill()) return std::nullopt;
      fill = part.fill();
    }
    for (Piece piece : part.pieces()) {
      piece.origin[axis] += type.shape[axis];
      pieces.push_back(std::move(piece));
    }
    type.shape[axis] += part.shape()[axis];
  }
  return Value(type, std::move(pieces), fill.value_or(0));
}

bool Value::has_gaps() const {
  Index covered = 0;
  for (const Piece& piece : pieces_) covered += piece.view.shape.product();
  return covered != shape().product();
}

const Piece* Value::sole_piece() const {
  return pieces_.size() == 1 && pieces_[0].view.shape == shape() ? pieces_.data() : nullptr;
}

bool Value::is_broadcast(Index axis) const {
  return shape()[axis] == 1 || std::ranges::all_of(pieces_, [&](const Piece& piece) {
           return piece.view.strides[axis] == 0 && piece.view.shape[axis] == shape()[axis];
         });
}

Value Value::transposed(const Dims& order) const {
  Value result = *this;
  result.type_.shape = shape().picked(order);
  for (Piece& piece : result.pieces_) {
    piece.view = piece.view.transposed(order);
    piece.origin = piece.origin.picked(order);
  }
  return result;
}

Value Value::sliced(Index axis, Index start, Index count, Index step) const {
  Value result({dtype(), shape().with(axis, count)}, {}, fill_);
  for (const Piece& piece : pieces_) {
    const Index begin = piece.origin[axis];
    const Index last = begin + piece.view.shape[axis] - 1;
    // The turns of start + turn x step that fall within the piece.
    const Index first_turn =
        std::max<Index>(0, -floor_div(step > 0 ? start - begin : last - start, std::abs(step)));
    const Index last_turn =
        std::min(count - 1, floor_div(step > 0 ? last - start : start - begin, std::abs(step)));
    if (first_turn > last_turn) continue;
    result.pieces_.push_back(
        {piece.variable,
         piece.view.sliced(axis, start + first_turn * step - begin, last_turn - first_turn + 1, step),
         piece.origin.with(axis, first_turn), piece.shifts});
  }
  return result;
}

Value Value::sliced(const Box& box) const {
  Value result({dtype(), box.extent}, {}, fill_);
  for (const Piece& piece : pieces_) {
    Box part = intersect(piece.box(), box);
    if (part.elements() == 0) continue;
    Dims origin = part.origin;
    for (int axis = 0; axis < box.rank(); ++axis) {
      origin[axis] -= box.origin[axis];
      part.origin[axis] -= piece.origin[axis];
    }
    result.pieces_.push_back({piece.variable, piece.view.sliced(part), origin, piece.shifts});
  }
  return result;
}

Value Value::broadcast(const Dims& wider) const {
  Value result = *this;
  result.type_.shape = wider;
  const int added = wider.size() - shape().size();
  for (Piece& piece : result.pieces_) {
    Dims extent = wider;
    for (int axis = 0; axis < shape().size(); ++axis) {
      if (shape()[axis] != 1) extent[added + axis] = piece.view.shape[axis];
    }
    piece.view = piece.view.broadcast(extent);
    piece.origin = Dims::filled(added, 0).joined(piece.origin);
  }
  return result;
}

std::optional<Value> Value::padded(const Dims& before, const Dims& after, double fill) const {
  if (has_gaps() && fill != fill_) return std::nullopt;
  Value result(type_, pieces_, fill);
  for (int axis = 0; axis < before.size(); ++axis) {
    result.type_.shape[axis] += before[axis] + after[axis];
    for (Piece& piece : result.pieces_) piece.origin[axis] += before[axis];
  }
  return result;
}

std::optional<Value> Value::reshaped(const Dims& other) const {
  Value result = *this;
  result.type_.shape = other;
  for (Piece& piece : result.pieces_) {
    const std::optional<Box> box = reshaped_box(piece.box(), shape(), other);
    const std::optional<memory::View> view = box ? piece.view.reshaped(box->extent) : std::nullopt;
    if (!view) return std::nullopt;
    piece.view = *view;
    piece.origin = box->origin;
  }
  return result;
}

}  // namespace tilesim::graph
