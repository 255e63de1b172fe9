#include "kernels/product/gemm.hpp"

#include <array>
#include <cstring>

#if defined(__x86_64__)
#define TILESIM_FOR_EACH_HOST __attribute__((target_clones("avx2", "default")))
#else
#define TILESIM_FOR_EACH_HOST
#endif

namespace tilesim::kernels {
namespace {

constexpr Index kGemmLanes = 8;
constexpr Index kGemmRows = 4;
using Lanes = float __attribute__((vector_size(kGemmLanes * sizeof(float))));

/// Keeps a block of c in registers.
template <Index Rows, Index Vectors>
[[gnu::always_inline]] inline void multiply_block(MatrixRef<const float> a, MatrixRef<const float> b,
                                                  MatrixRef<float> c, Index depth) {
  std::array<Lanes, Rows * Vectors> sums{};
  const auto in_c = [&](Index sum) { return c.data + sum / Vectors * c.stride + sum % Vectors * kGemmLanes; };
#pragma GCC unroll 8
  for (Index sum = 0; sum < Rows * Vectors; ++sum) std::memcpy(&sums[sum], in_c(sum), sizeof(Lanes));
  for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 8
    for (Index sum = 0; sum < Rows * Vectors; ++sum) {
      Lanes weights;
      std::memcpy(&weights, b.data + k * b.stride + sum % Vectors * kGemmLanes, sizeof(Lanes));
      sums[sum] += a.data[sum / Vectors * a.stride + k] * weights;
    }
  }
#pragma GCC unroll 8
  for (Index sum = 0; sum < Rows * Vectors; ++sum) std::memcpy(in_c(sum), &sums[sum], sizeof(Lanes));
}

template <Index Rows>
[[gnu::always_inline]] inline void multiply_rows(MatrixRef<const float> a, MatrixRef<const float> b,
                                                 MatrixRef<float> c, Index depth, Index columns) {
  Index column = 0;
  for (; column + 2 * kGemmLanes <= columns; column += 2 * kGemmLanes) {
    multiply_block<Rows, 2>(a, {b.data + column, b.stride}, {c.data + column, c.stride}, depth);
  }
  if (column + kGemmLanes <= columns) {
    multiply_block<Rows, 1>(a, {b.data + column, b.stride}, {c.data + column, c.stride}, depth);
    column += kGemmLanes;
  }
  for (; column < columns; ++column) {
    std::array<float, Rows> sums{};
    for (Index row = 0; row < Rows; ++row) sums[row] = c.data[row * c.stride + column];
    for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 4
      for (Index row = 0; row < Rows; ++row)
        sums[row] += a.data[row * a.stride + k] * b.data[k * b.stride + column];
    }
    for (Index row = 0; row < Rows; ++row) c.data[row * c.stride + column] = sums[row];
  }
}

}  // namespace

TILESIM_FOR_EACH_HOST
void multiply_add(MatrixRef<const float> a, MatrixRef<const float> b, MatrixRef<float> c, Index rows,
                  Index depth, Index columns) {
  Index row = 0;
  for (; row + kGemmRows <= rows; row += kGemmRows) {
    multiply_rows<kGemmRows>({a.data + row * a.stride, a.stride}, b, {c.data + row * c.stride, c.stride},
                             depth, columns);
  }
  for (; row < rows; ++row) {
    multiply_rows<1>({a.data + row * a.stride, a.stride}, b, {c.data + row * c.stride, c.stride}, depth,
                     columns);
  }
}

TILESIM_FOR_EACH_HOST
void multiply_add(MatrixRef<const double> a, MatrixRef<const double> b, MatrixRef<double> c, Index rows,
                  Index depth, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    double* __restrict sums = c.data + row * c.stride;
    for (Index k = 0; k < depth; ++k) {
      const double factor = a.data[row * a.stride + k];
      for (Index column = 0; column < columns; ++column)
        sums[column] += factor * b.data[k * b.stride + column];
    }
  }
}

}  // namespace tilesim::kernels
