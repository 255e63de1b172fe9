// A strided convolution reaches each input element through only some of its taps, and which ones depends on
// the element's position modulo the stride. So the input's gradient is one dense convolution for each such
// phase, with the results interleaved, and no multiply-add is spent on an inserted zero.
#include <numeric>

#include "kernels/product/product.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// One phase of one axis: its taps, last first, and how they slide over the output's gradient.
struct AxisPhase {
  Index last_tap = 0;
  Index tap_step = 1;
  Slide slide{0};
};

/// The phase holds the input elements phase, phase + stride, ..., `positions` of them.
AxisPhase phase_of(const Slide& forward, Index phase, Index positions, Index outputs) {
  const Index common = std::gcd(forward.stride, forward.dilation);
  const auto offset = [&](Index tap) { return phase + forward.pad_before - tap * forward.dilation; };
  AxisPhase result{forward.size - 1, forward.stride / common};
  while (result.last_tap >= 0 && offset(result.last_tap) % forward.stride != 0) --result.last_tap;
  if (result.last_tap < 0) return result;
  Slide& slide = result.slide;
  slide = {result.last_tap / result.tap_step + 1, 1, forward.dilation / common,
           -offset(result.last_tap) / forward.stride};
  slide.pad_after = slide.first_input(positions - 1) + slide.reach() - outputs;
  return result;
}

/// Filters and channels change places within each group.
Tensor turned_round(Tensor kernel, Index groups) {
  const Dims& k = kernel.shape();
  const Tensor grouped = reshape(kernel, {k[0], k[1], k[2], groups, k[3] / groups});
  return reshape(transpose(grouped, {0, 1, 4, 3, 2}), {k[0], k[1], k[3] / groups, groups * k[2]});
}

}  // namespace

Tensor conv2d_input_gradient(Tensor dy, Tensor kernel, const Window& window, Index groups,
                             const Dims& input_shape) {
  if (dy.rank() != 4 || kernel.rank() != 4 || input_shape.size() != 4 || groups < 1 ||
      kernel.shape()[3] % groups != 0 ||
      dy.shape() != Dims{input_shape[0], window[0].output_extent(input_shape[1]),
                         window[1].output_extent(input_shape[2]), kernel.shape()[3]} ||
      input_shape[3] != kernel.shape()[2] * groups) {
    refuse("the kernel {} does not lead from {} to {}", to_string(kernel.shape()), to_string(input_shape),
           to_string(dy.shape()));
  }
  const Tensor turned = turned_round(kernel, groups);
  const Dims phases{std::min(window[0].stride, input_shape[1]), std::min(window[1].stride, input_shape[2])};
  const Dims positions{input_shape[0], ceil_div(input_shape[1], phases[0]),
                       ceil_div(input_shape[2], phases[1]), input_shape[3]};
  Tensors rows;
  for (Index row_phase = 0; row_phase < phases[0]; ++row_phase) {
    const AxisPhase row = phase_of(window[0], row_phase, positions[1], dy.shape()[1]);
    Tensors columns;
    for (Index column_phase = 0; column_phase < phases[1]; ++column_phase) {
      const AxisPhase column = phase_of(window[1], column_phase, positions[2], dy.shape()[2]);
      if (row.slide.size == 0 || column.slide.size == 0) {
        columns.push_back(fill(*dy.graph, {dy.dtype(), positions}, 0));
        continue;
      }
      const Tensor taps = slice(slice(turned, 0, row.last_tap, row.slide.size, -row.tap_step), 1,
                                column.last_tap, column.slide.size, -column.tap_step);
      columns.push_back(conv2d(dy, taps, {row.slide, column.slide}, groups));
    }
    rows.push_back(stack(columns, 3));
  }
  const Tensor interleaved = reshape(
      stack(rows, 2), {positions[0], positions[1] * phases[0], positions[2] * phases[1], positions[3]});
  return slice(interleaved, Box::whole(input_shape));
}

}  // namespace tilesim::kernels
