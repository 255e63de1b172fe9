#include "frontends/import/images.hpp"

#include <numeric>

#include "kernels/pooling/pooling.hpp"
#include "kernels/product/product.hpp"

namespace tilesim::frontends {
namespace {

using graph::Slide;

/// Of a kernel's size, stride, dilation and padding. Their products stay far within 64 bits.
constexpr Index kLargestSlide = Index{1} << 24;
/// Each is a convolution of its own.
constexpr Index kMostDepthTaps = 256;

/// [batch x depth, height, width, channels].
Tensor as_planes(Tensor x) { return reshape(x, x.shape().erased(0).with(0, x.shape()[0] * x.shape()[1])); }
Tensor as_volumes(Tensor planes, Index batch, Index depth) {
  return reshape(planes, planes.shape().with(0, depth).inserted(0, batch));
}

Tensor convolve_volumes(Tensor x, Tensor kernel, const Slides& slides, Index groups) {
  const Slide& deep = slides[0];
  if (deep.size > kMostDepthTaps) refuse("a kernel may be at most {} deep", kMostDepthTaps);
  const Index depth = deep.output_extent(x.shape()[1]);
  const Dims none = Dims::filled(x.rank(), 0);
  const Tensor padded = pad(x, none.with(1, deep.pad_before), none.with(1, deep.pad_after));
  Tensor sum;
  for (Index tap = 0; tap < deep.size; ++tap) {
    const Tensor part = conv2d(as_planes(slice(padded, 1, tap * deep.dilation, depth, deep.stride)),
                               squeeze(slice(kernel, 0, tap, 1), 0), {slides[1], slides[2]}, groups);
    sum = sum ? sum + part : part;
  }
  return as_volumes(sum, x.shape()[0], depth);
}

/// Each tap's planes are spread by the stride, and moved to their place.
Tensor convolve_volumes_transposed(Tensor x, Tensor kernel, const Slides& slides, Index groups,
                                   const Dims& shape) {
  const Slide& deep = slides[0];
  if (deep.size > kMostDepthTaps) refuse("a kernel may be at most {} deep", kMostDepthTaps);
  const Tensor planes = as_planes(x);
  const Dims none = Dims::filled(x.rank(), 0);
  Tensor sum;
  for (Index tap = 0; tap < deep.size; ++tap) {
    const Tensor part =
        conv2d_input_gradient(planes, squeeze(slice(kernel, 0, tap, 1), 0), {slides[1], slides[2]}, groups,
                              shape.erased(0).with(0, planes.shape()[0]));
    const Tensor spread =
        reshape(pad(expand_dims(part, 1), none, none.with(1, deep.stride - 1)), shape.with(1, -1));
    const Tensor whole =
        pad(spread, none.with(1, tap * deep.dilation), none.with(1, deep.pad_before + shape[1]));
    const Tensor placed = slice(whole, 1, deep.pad_before, shape[1]);
    sum = sum ? sum + placed : placed;
  }
  return sum;
}

/// Where the stride and the dilation share a factor, the elements between its multiples are never read, and
/// need not be sent.
void skip_unread_elements(Tensor& x, int axis, Slide& slide) {
  const Index step = std::gcd(slide.stride, slide.dilation);
  const Index first = round_up(slide.pad_before, step) - slide.pad_before;
  if (step == 1 || first >= x.shape()[axis]) return;
  const Index outputs = slide.output_extent(x.shape()[axis]);
  x = slice(x, axis, first, ceil_div(x.shape()[axis] - first, step), step);
  slide = {slide.size, slide.stride / step, slide.dilation / step, ceil_div(slide.pad_before, step)};
  slide.pad_after = std::max<Index>(0, slide.first_input(outputs - 1) + slide.reach() - x.shape()[axis]);
}

void check_kernel(Tensor x, Tensor kernel, Index groups) {
  if (kernel.rank() != x.rank() || kernel.shape().product() == 0 || groups < 1 ||
      groups > kernel.shape().back()) {
    refuse("cannot convolve {} with the kernel {} in {} group(s)", to_string(x.shape()),
           to_string(kernel.shape()), groups);
  }
}

void check_blocks(Tensor x, Index block) {
  if (x.rank() != 4 || block < 1 || block > kLargestSlide)
    refuse("cannot form blocks of {} in {}", block, to_string(x.shape()));
}

}  // namespace

Slides make_slides(Tensor x, const Dims& sizes, const Dims& strides, const Dims& dilations) {
  if (x.rank() < 3 || x.rank() > 5)
    refuse("an image has 3 to 5 axes, and this one is {}", to_string(x.shape()));
  for (const Dims& list : {sizes, strides, dilations}) {
    if (list.size() != x.rank() - 2 ||
        std::ranges::any_of(list, [](Index value) { return value < 1 || value > kLargestSlide; })) {
      refuse("the kernel {}, strides {} and dilations {} do not suit an image with {} axes of space",
             to_string(sizes), to_string(strides), to_string(dilations), x.rank() - 2);
    }
  }
  Slides slides;
  for (int axis = 0; axis < sizes.size(); ++axis)
    slides.push_back({sizes[axis], strides[axis], dilations[axis]});
  return slides;
}

void set_padding(Slide& slide, Index before, Index after) {
  if (std::min(before, after) < 0 || std::max(before, after) > kLargestSlide)
    refuse("cannot pad by {} before and {} after", before, after);
  slide.pad_before = before;
  slide.pad_after = after;
}

Tensor convolve(Tensor x, Tensor kernel, const Slides& slides, Index groups) {
  check_kernel(x, kernel, groups);
  if (slides.size() == 3) return convolve_volumes(x, kernel, slides, groups);
  if (slides.size() == 2) return conv2d(x, kernel, {slides[0], slides[1]}, groups);
  return squeeze(conv2d(expand_dims(x, 1), expand_dims(kernel, 0), {Slide{}, slides[0]}, groups), 1);
}

Tensor convolve_transposed(Tensor x, Tensor kernel, const Slides& slides, Index groups, const Dims& shape) {
  check_kernel(x, kernel, groups);
  if (std::ranges::any_of(shape, [](Index extent) { return extent < 1; }))
    refuse("a transposed convolution cannot give the shape {}", to_string(shape));
  if (slides.size() == 3) return convolve_volumes_transposed(x, kernel, slides, groups, shape);
  if (slides.size() == 2) return conv2d_input_gradient(x, kernel, {slides[0], slides[1]}, groups, shape);
  return squeeze(conv2d_input_gradient(expand_dims(x, 1), expand_dims(kernel, 0), {Slide{}, slides[0]},
                                       groups, shape.inserted(1, 1)),
                 1);
}

Tensor pool(Tensor x, const Slides& slides, Pooling pooling) {
  if (slides.size() == 1) return squeeze(pool(expand_dims(x, 1), {Slide{}, slides[0]}, pooling), 1);
  if (slides.size() == 2) {
    graph::Window window{slides[0], slides[1]};
    for (const int axis : {1, 2}) skip_unread_elements(x, axis, window[axis - 1]);
    return pooling == Pooling::Max ? max_pool2d(x, window)
                                   : avg_pool2d(x, window, pooling != Pooling::Average);
  }
  // Maxima and means separate: first over each plane, then over the depth.
  const Tensor planes = pool(as_planes(x), {slides[1], slides[2]}, pooling);
  const Dims plane = planes.shape().erased(0);
  const Tensor columns = reshape(planes, {x.shape()[0], x.shape()[1], plane[0] * plane[1], plane[2]});
  const Tensor pooled = pool(columns, {slides[0], Slide{}}, pooling);
  return reshape(pooled, pooled.shape().sub(0, 2).joined(plane));
}

Tensor local_response_norm(Tensor x, Index before, Index after, double bias, double alpha, double beta) {
  Slide across;
  set_padding(across, before, after);
  across.size = before + after + 1;
  const Expr value = Expr::operand(0);
  const Tensor squares = reshape(map("square", {x}, value * value), {-1, 1, x.shape().back(), 1});
  const Tensor means = reshape(pool(squares, {Slide{}, across}, Pooling::AverageWithPadding), x.shape());
  const Expr base = bias + alpha * static_cast<double>(across.size) * Expr::operand(1);
  return map("lrn", {x, means}, value * call(Fn::Pow, base, -beta));
}

Tensor depth_to_space(Tensor x, Index block, bool blocks_first) {
  check_blocks(x, block);
  const Dims pixels = x.shape().sub(0, 3);
  const Index channels = x.shape()[3] / (block * block);
  const Tensor blocks =
      blocks_first ? transpose(reshape(x, pixels.joined({block, block, channels})), {0, 1, 3, 2, 4, 5})
                   : transpose(reshape(x, pixels.joined({channels, block, block})), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {pixels[0], pixels[1] * block, pixels[2] * block, channels});
}

Tensor space_to_depth(Tensor x, Index block) {
  check_blocks(x, block);
  const Dims& shape = x.shape();
  const Tensor blocks = reshape(x, {shape[0], shape[1] / block, block, shape[2] / block, block, shape[3]});
  return reshape(transpose(blocks, {0, 1, 3, 2, 4, 5}),
                 {shape[0], shape[1] / block, shape[2] / block, checked_mul(shape[3], block * block)});
}

}  // namespace tilesim::frontends
