#pragma once

#include "graph/op.hpp"
#include "kernels/elementwise/expr.hpp"

// Conversions between real numbers and narrow codes: real = (code - zero point) x scale. The compiler takes
// them into the ops around them; see compiler/passes/quantisation.
namespace tilesim::kernels {

struct Scaling {
  Tensor scale;       ///< Broadcasts to the tensor, as does the zero point.
  Tensor zero_point;  ///< None stands for 0.
  Index block = 0;    ///< If not 0, so many elements along `axis` share one element of each.
  int axis = 0;
};

/// Rounds to the nearest even code, and saturates.
Tensor quantise(Tensor x, const Scaling& scaling, DType codes);
Tensor dequantise(Tensor codes, const Scaling& scaling, DType real);

/// The scale at which the largest magnitudes along the axes get the highest code. It keeps the axes.
Tensor fitting_scale(Tensor x, const Dims& axes, DType codes);
/// That of all of x, as the compiler finds it from the fed data. It is a constant of the program.
Tensor calibrated_scale(Tensor x, DType codes);
/// The codes of a node that calibrated_scale() added.
std::optional<DType> calibrated_codes(const Op& op);

/// A node that quantise() or dequantise() added.
struct Conversion {
  bool quantises = false;
  Tensor x;
  Scaling scaling;  ///< It has a zero point.
  DType result = DType::Float32;

  static std::optional<Conversion> of(Graph& graph, const Node& node);
  /// Over x, and over the scale and the zero point, which join `inputs` unless they are numbers. Not for
  /// blocks.
  Expr formula(const Expr& value, Tensors& inputs) const;
  /// The same as an element-wise op.
  Tensor written_out() const;
};

/// Splits the axis into [blocks, block], with zeros after its end.
Tensor in_blocks(Tensor x, int axis, Index block);

}  // namespace tilesim::kernels
