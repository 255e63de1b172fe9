#pragma once

#include <optional>
#include <vector>

#include "graph/types.hpp"
#include "tiles/program.hpp"

namespace tilesim::graph {

using memory::Grid;
using memory::Mapping;
using tiles::VariableId;

/// Part of a Value: a view of one variable.
struct Piece {
  VariableId variable = 0;
  memory::View view;
  Dims origin;  ///< Where the view's first element lies in the Value.
  std::vector<tiles::LoopShift> shifts;

  Box box() const { return {origin, view.shape}; }
};

/// A tensor while a program is built: disjoint views of variables, and one value for whatever they leave
/// uncovered. Rearranging a Value costs nothing; data moves only when ProgramBuilder gathers it for a
/// consumer.
class Value {
 public:
  Value() = default;
  /// All of a variable that has `type`'s number of elements.
  Value(VariableId variable, const TensorType& type);
  Value(const TensorType& type, std::vector<Piece> pieces, double fill = 0);
  /// One number everywhere, in no memory.
  static Value uniform(const TensorType& type, double value) { return {type, {}, value}; }
  /// Nothing if the parts leave gaps that have different values.
  static std::optional<Value> concatenate(const std::vector<Value>& parts, int axis);

  const TensorType& type() const { return type_; }
  const Dims& shape() const { return type_.shape; }
  DType dtype() const { return type_.dtype; }
  const std::vector<Piece>& pieces() const { return pieces_; }
  double fill() const { return fill_; }
  bool has_gaps() const;
  /// The one piece that covers everything; else null.
  const Piece* sole_piece() const;
  /// Whether all elements along the axis are the same stored element.
  bool is_broadcast(Index axis) const;

  Value transposed(const Dims& order) const;
  /// `count` elements of one axis, from `start`, `step` apart; the step may be negative.
  Value sliced(Index axis, Index start, Index count, Index step = 1) const;
  Value sliced(const Box& box) const;
  Value broadcast(const Dims& wider) const;
  /// Nothing if it already has gaps of another value.
  std::optional<Value> padded(const Dims& before, const Dims& after, double fill) const;
  /// Nothing if that takes a copy; ProgramBuilder::reshape makes one.
  std::optional<Value> reshaped(const Dims& other) const;

 private:
  TensorType type_;
  std::vector<Piece> pieces_;
  double fill_ = 0;
};

}  // namespace tilesim::graph
