// A strided convolution reaches each input element through only some of its taps, and which ones depends on
// the element's position modulo the stride. So the input's gradient is one dense convolution for each such
// phase, with the results interleaved, and no multiply-add is spent on an inserted zero.
#include <numeric>

#include "kernels/elementwise/elementwise.hpp"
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

/// Whether most of a phase's taps would fall on padding, because the kernel is longer than the output.
bool is_mostly_padding(const Slide& forward, Index outputs, Index extent) {
  constexpr Index kMostScatteredOutputs = 64;
  return forward.size > 1 && forward.dilation == 1 && outputs <= kMostScatteredOutputs &&
         outputs * forward.stride <= forward.size && 2 * extent > 3 * outputs * forward.stride;
}

/// Along this axis of the image, the taps become channels: each output gives a whole stretch of the input,
/// and the stretches are added up.
Tensor scattered(Tensor dy, Tensor kernel, Window window, Index groups, const Dims& shape, int axis) {
  const Slide slide = std::exchange(window[axis - 1], {});
  const Dims& k = kernel.shape();
  const Index outputs = dy.shape()[axis];
  const Tensor channels = reshape(axis == 1 ? transpose(kernel, {1, 0, 2, 3}) : kernel,
                                  k.with(axis - 1, 1).with(2, slide.size * k[2]));
  const Dims wide = shape.with(axis, outputs).with(3, slide.size * shape[3]);
  const Tensor stretches = conv2d_input_gradient(dy, channels, window, groups, wide);
  const Dims none = Dims::filled(4, 0);
  Tensor sum;
  for (Index output = 0; output < outputs; ++output) {
    const Index begin = std::max<Index>(0, slide.first_input(output));
    const Index end = std::min(shape[axis], slide.first_input(output) + slide.size);
    if (begin >= end) continue;
    const Tensor taps =
        reshape(slice(stretches, axis, output, 1), {shape[0], shape[3 - axis], groups, slide.size, k[2]});
    const Tensor image = reshape(transpose(taps, axis == 1 ? Dims{0, 3, 1, 2, 4} : Dims{0, 1, 3, 2, 4}),
                                 shape.with(axis, slide.size));
    const Tensor placed = pad(slice(image, axis, begin - slide.first_input(output), end - begin),
                              none.with(axis, begin), none.with(axis, shape[axis] - end));
    sum = sum ? sum + placed : placed;
  }
  return sum ? sum : fill(*dy.graph, {dy.dtype(), shape}, 0);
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
  for (const int axis : {2, 1}) {
    if (is_mostly_padding(window[axis - 1], dy.shape()[axis], input_shape[axis]))
      return scattered(dy, kernel, window, groups, input_shape, axis);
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
      columns.push_back(conv2d_phase(dy, taps, {row.slide, column.slide}, groups));
    }
    rows.push_back(stack(columns, 3));
  }
  const Tensor interleaved = reshape(
      stack(rows, 2), {positions[0], positions[1] * phases[0], positions[2] * phases[1], positions[3]});
  return slice(interleaved, Box::whole(input_shape));
}

}  // namespace tilesim::kernels
