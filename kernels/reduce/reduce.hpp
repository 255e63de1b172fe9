#pragma once

#include "kernels/core/graph.hpp"

namespace tilesim::kernels {

enum class Reduction { Sum, Mean, Max, Min, Product, Any, All };

/// Axes may be negative. With no axes nothing is reduced.
Tensor reduce(Reduction reduction, Tensor x, const Dims& axes, bool keep_dims = false);

/// Sums away the axes along which `shape` was broadcast to x's shape.
Tensor sum_to_shape(Tensor x, const Dims& shape);

}  // namespace tilesim::kernels
