#pragma once

#include <optional>

#include "graph/op.hpp"
#include "kernels/elementwise/expr.hpp"

namespace tilesim::kernels {

struct MapResult {
  Expr formula;
  DType dtype = DType::Float32;
  int overwrites = -1;  ///< The input whose bytes it takes over, to update a weight in place.
};

inline void describe(Fingerprint& print, const MapResult& result) {
  print.add(result.formula, result.dtype, result.overwrites);
}

using MapResults = std::vector<MapResult>;

/// Evaluates formulas over inputs that broadcast as in NumPy, in one codelet. Operand i is inputs[i]; their
/// types may differ. The gradient is derived from the formulas.
Tensors map(const std::string& name, const Tensors& inputs, const MapResults& results);
/// One result, of the first input's type.
Tensor map(const std::string& name, const Tensors& inputs, const Expr& formula);

/// The op that map() adds.
OpPtr map_op(const std::string& name, MapResults results);
/// The formulas of a node that map() added; null for any other op.
const MapResults* map_results(const Op& op);

/// The steps of map(), for an op that lowers several steps itself.
Values lower_map(ProgramBuilder& builder, const std::string& name, const Values& inputs,
                 const MapResults& results);

/// The backward pass of map(), for an op that computes these formulas.
Tensors map_gradient(const std::string& name, const MapResults& results, const Backward& backward);

/// One function of inputs of one type. Comparisons and logic give bool; an integer division truncates.
Tensor apply(Fn fn, const Tensors& inputs);
Tensor cast(Tensor x, DType dtype);
/// int32 0, 1, ..., count - 1.
Tensor iota(Graph& graph, Index count);

/// The tanh form if `approximate`, else the erf form.
Tensor gelu(Tensor x, bool approximate);

inline Tensor operator+(Tensor a, Tensor b) { return apply(Fn::Add, {a, b}); }
inline Tensor operator-(Tensor a, Tensor b) { return apply(Fn::Sub, {a, b}); }
inline Tensor operator*(Tensor a, Tensor b) { return apply(Fn::Mul, {a, b}); }
inline Tensor operator/(Tensor a, Tensor b) { return apply(Fn::Div, {a, b}); }

}  // namespace tilesim::kernels
