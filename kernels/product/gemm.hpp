#pragma once

#include "base/numbers.hpp"

namespace tilesim::kernels {

/// A row-major matrix within a larger array.
template <typename Number>
struct MatrixRef {
  Number* data = nullptr;
  Index stride = 0;
};

/// c += a x b, with a rows x depth and b depth x columns. Each sum runs over the depth in order, so the
/// result is the same whatever vector instructions the host has.
void multiply_add(MatrixRef<const float> a, MatrixRef<const float> b, MatrixRef<float> c, Index rows,
                  Index depth, Index columns);
/// For integers, whose sums a float cannot hold.
void multiply_add(MatrixRef<const double> a, MatrixRef<const double> b, MatrixRef<double> c, Index rows,
                  Index depth, Index columns);

}  // namespace tilesim::kernels
