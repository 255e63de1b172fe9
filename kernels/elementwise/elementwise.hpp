#pragma once

#include "kernels/core/graph.hpp"
#include "kernels/elementwise/expr.hpp"

namespace tilesim::kernels {

struct MapResult {
  Expr formula;
  DType dtype = DType::Float32;
  int overwrites = -1;  ///< The input whose bytes it takes over, to update a weight in place.
};

/// Evaluates formulas over inputs that broadcast as in NumPy, in one codelet. Operand i is inputs[i]; their
/// types may differ. The gradient is derived from the formulas.
Tensors map(const std::string& name, const Tensors& inputs, const std::vector<MapResult>& results);
/// One result, of the first input's type.
Tensor map(const std::string& name, const Tensors& inputs, const Expr& formula);

/// One function of inputs of one type. Comparisons and logic give bool; an integer division truncates.
Tensor apply(Fn fn, const Tensors& inputs);
Tensor cast(Tensor x, DType dtype);
/// By its Keras name, such as "relu"; "linear" returns x. Refuses others.
Tensor activate(Tensor x, const std::string& activation);

inline Tensor operator+(Tensor a, Tensor b) { return apply(Fn::Add, {a, b}); }
inline Tensor operator-(Tensor a, Tensor b) { return apply(Fn::Sub, {a, b}); }
inline Tensor operator*(Tensor a, Tensor b) { return apply(Fn::Mul, {a, b}); }
inline Tensor operator/(Tensor a, Tensor b) { return apply(Fn::Div, {a, b}); }

}  // namespace tilesim::kernels
