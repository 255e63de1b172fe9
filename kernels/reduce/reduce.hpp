#pragma once

#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::kernels {

enum class Reduction { Sum, Mean, Max, Min, Product, Any, All };

/// Axes may be negative. With no axes nothing is reduced.
Tensor reduce(Reduction reduction, Tensor x, const Dims& axes, bool keep_dims = false);

/// Sums away the axes along which `shape` was broadcast to x's shape.
Tensor sum_to_shape(Tensor x, const Dims& shape);

/// The int32 position of the first largest element along the axis, or of the last.
Tensor argmax(Tensor x, Index axis, bool keep_dims = false, bool last = false);
Tensor argmin(Tensor x, Index axis, bool keep_dims = false, bool last = false);

/// Running sums. With `exclusive`, each element is left out of its own.
Tensor cumsum(Tensor x, Index axis, bool exclusive = false, bool reverse = false);

/// A reduction of formulas, in one pass over inputs that broadcast as in NumPy.
struct FusedReduction {
  Reduction reduction = Reduction::Sum;
  Dims axes;                ///< Not negative. The results keep them, with extent 1.
  std::vector<Expr> terms;  ///< What is reduced; operand i is input i.
  MapResults results;       ///< Operand i is the reduction of terms[i].
};

inline void describe(Fingerprint& print, const FusedReduction& fused) {
  print.add(fused.reduction, fused.axes, fused.terms, fused.results);
}

/// Has no gradient: it is what other ops and their gradients run as.
Tensors reduce_fused(const std::string& name, const Tensors& inputs, const FusedReduction& fused);

/// The op that reduce_fused() adds.
OpPtr reduction_op(const std::string& name, FusedReduction fused);
/// What that op computes; null for any other.
const FusedReduction* fused_reduction(const Op& op);

/// The steps of reduce_fused(), for an op that lowers several steps itself.
Values lower_reduce(ProgramBuilder& builder, const std::string& name, const Values& inputs,
                    const FusedReduction& fused);

struct PlainReduction {
  Reduction reduction = Reduction::Sum;
  Dims axes;  ///< In order, and not negative.
};

/// What a node that reduce() added computes; null for any other op. Its output keeps the reduced axes.
const PlainReduction* plain_reduction(const Op& op);

/// In order and not negative. Refuses one that is out of range or given twice.
Dims normalize_axes(const Dims& axes, int rank);
/// The shape with extent 1 along the axes.
Dims reduced_shape(Dims shape, const Dims& axes);
/// The axes along which `shape` is broadcast to `wider`.
Dims broadcast_axes(const Dims& shape, const Dims& wider);

}  // namespace tilesim::kernels
