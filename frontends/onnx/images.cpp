// Convolutions, pooling and resizing. ONNX puts the channels first, and the kernels take them last.
#include "frontends/import/images.hpp"

#include <cmath>

#include "frontends/import/arithmetic.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/onnx/rules.hpp"

namespace tilesim::frontends {
namespace {

enum class AutoPad { Explicit, Valid, SameUpper, SameLower };

AutoPad auto_pad(NodeCall& node) {
  return static_cast<AutoPad>(node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

Tensor image_input(NodeCall& node) { return node.channels_last(node.input(0)); }

/// With the `pads` attribute applied.
Slides explicit_slides(NodeCall& node, Tensor x, const Dims& sizes) {
  const Dims ones = Dims::filled(sizes.size(), 1);
  Slides slides = make_slides(x, sizes, node.dims("strides", ones), node.dims("dilations", ones));
  const Dims pads = node.dims("pads", Dims::filled(2 * sizes.size(), 0));
  if (pads.size() != 2 * sizes.size()) node.reject("pads");
  for (int axis = 0; axis < sizes.size(); ++axis)
    set_padding(slides[axis], pads[axis], pads[axis + sizes.size()]);
  return slides;
}

Slides padded_slides(NodeCall& node, Tensor x, const Dims& sizes) {
  Slides slides = explicit_slides(node, x, sizes);
  const AutoPad mode = auto_pad(node);
  for (int axis = 0; axis < sizes.size() && mode >= AutoPad::SameUpper; ++axis) {
    slides[axis] = slides[axis].with_same_padding(x.shape()[axis + 1]);
    if (mode == AutoPad::SameLower) std::swap(slides[axis].pad_before, slides[axis].pad_after);
  }
  return slides;
}

/// A view of [filters, channels, space...] as [space..., channels, filters].
Tensor turned_kernel(NodeCall& node, Tensor kernel) {
  if (kernel.rank() < 3) refuse("the kernel {} has no axis of space", to_string(kernel.shape()));
  const Dims sizes = kernel.shape().sub(2, kernel.rank());
  if (node.dims("kernel_shape", sizes) != sizes) node.reject("kernel_shape");
  return transpose(kernel, Dims::iota(kernel.rank()).sub(2, kernel.rank()).joined({1, 0}));
}

Dims kernel_sizes(Tensor kernel) { return kernel.shape().sub(0, kernel.rank() - 2); }

Tensor with_channel_bias(NodeCall& node, Tensor y, Tensor bias) {
  return node.channels_first(bias ? y + reshape(bias, {y.shape().back()}) : y);
}

Tensor transposed_convolution(NodeCall& node) {
  const Tensor x = image_input(node);
  const Tensor kernel = turned_kernel(node, node.input(1));
  Slides slides = explicit_slides(node, x, kernel_sizes(kernel));
  const int axes = x.rank() - 2;
  const Index groups = node.integer("group", 1);
  const AutoPad mode = auto_pad(node);
  const Dims extra = node.dims("output_padding", Dims::filled(axes, 0));
  const Dims wanted = node.dims("output_shape", Dims{});
  if (extra.size() != axes) node.reject("output_padding");
  if (!wanted.empty() && wanted.size() != axes) node.reject("output_shape");
  Dims shape = x.shape().with(axes + 1, checked_mul(kernel.shape()[axes], groups));
  for (int axis = 0; axis < axes; ++axis) {
    graph::Slide& slide = slides[axis];
    Index& extent = shape[axis + 1];
    const Index whole = checked_add(checked_mul(extent - 1, slide.stride) + slide.reach(), extra[axis]);
    if (wanted.empty() && mode < AutoPad::SameUpper) {
      extent = whole - slide.pad_before - slide.pad_after;
      continue;
    }
    extent = wanted.empty() ? extent * slide.stride : std::max<Index>(wanted[axis], 0);
    const Index cut = std::max<Index>(whole - extent, 0);
    const Index before = mode == AutoPad::SameUpper ? cut / 2 : cut - cut / 2;
    set_padding(slide, before, cut - before);
  }
  return with_channel_bias(node, convolve_transposed(x, kernel, slides, groups, shape),
                           node.optional_input(2));
}

/// Pads further, for a last window that starts within the image or the padding before it.
Slides rounded_up(Slides slides, Tensor x) {
  for (int axis = 0; axis < std::ssize(slides); ++axis) {
    graph::Slide& slide = slides[axis];
    const Index extent = x.shape()[axis + 1];
    const Index last = ceil_div(
        std::max<Index>(extent + slide.pad_before + slide.pad_after - slide.reach(), 0), slide.stride);
    if (slide.first_input(last) < extent)
      slide.pad_after = std::max(slide.pad_after, slide.first_input(last) + slide.reach() - extent);
  }
  return slides;
}

Tensor pool_image(NodeCall& node, Tensor x, Pooling pooling) {
  x = node.channels_last(x);
  const Slides exact = padded_slides(node, x, node.dims("kernel_shape"));
  Slides slides = node.flag("ceil_mode") ? rounded_up(exact, x) : exact;
  if (pooling == Pooling::AverageWithPadding && slides != exact) {
    // The padding that was asked for counts, and that which rounding added does not.
    Dims before = Dims::filled(x.rank(), 0);
    Dims after = before;
    for (int axis = 0; axis < std::ssize(slides); ++axis) {
      before[axis + 1] = exact[axis].pad_before;
      after[axis + 1] = exact[axis].pad_after;
      set_padding(slides[axis], 0, slides[axis].pad_after - exact[axis].pad_after);
    }
    x = pad(x, before, after);
    pooling = Pooling::Average;
  }
  node.skip("storage_order");  // Applies only to the indices, which are not implemented.
  return node.channels_first(pool(x, slides, pooling));
}

template <Reduction kind>
Tensor pool_globally(NodeCall& node) {
  const Tensor x = image_input(node);
  return node.channels_first(reduction(node, kind, x, Dims::iota(x.rank() - 1).erased(0), true));
}

Tensor response_norm(NodeCall& node) {
  const Index size = node.integer("size");
  if (size < 1) node.reject("size");
  return node.channels_first(
      local_response_norm(image_input(node), (size - 1) / 2, size / 2, node.number("bias", 1),
                          node.number("alpha", 1e-4) / static_cast<double>(size), node.number("beta", 0.75)));
}

Resampling resampling_of(NodeCall& node) {
  using enum Resampling::Method;
  const int mode = node.choice("mode", {"nearest", "linear", "cubic"});
  if (node.version() < 11)
    return {Resampling::Coordinates::Asymmetric, mode == 0 ? Floor : mode == 1 ? Linear : Cubic};
  const int coordinates = node.choice("coordinate_transformation_mode",
                                      {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                                       "tf_half_pixel_for_nn", "half_pixel_symmetric"});
  const auto nearest = static_cast<Resampling::Method>(
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  if (node.flag("antialias")) node.reject("antialias");
  // These two apply only to tf_crop_and_resize.
  node.skip("extrapolation_value");
  node.skip_input(1);
  return {static_cast<Resampling::Coordinates>(coordinates),
          mode == 0   ? nearest
          : mode == 1 ? Linear
                      : Cubic,
          node.number("cubic_coeff_a", -0.75), node.flag("exclude_outside") && mode == 2};
}

Tensor resize(NodeCall& node) {
  const Resampling usual = resampling_of(node);
  const Dims shape = node.input_shape(0);
  const Dims axes = node.dims("axes", Dims::iota(shape.size()));
  const bool by_sizes = node.has_input(3) && node.input_shape(3).product() > 0;
  if (by_sizes) node.skip_input(2);
  const std::vector<double> given = node.has("scales") ? node.attribute("scales").numbers
                                                       : node.known_numbers(by_sizes              ? 3
                                                                            : node.version() < 11 ? 1
                                                                                                  : 2);
  if (std::ssize(given) != axes.size())
    refuse("{} scales or sizes do not suit {} axes", given.size(), axes.size());
  std::vector<double> scales = given;
  for (int at = 0; at < axes.size() && by_sizes; ++at)
    scales[at] /= static_cast<double>(shape[normalize_axis(axes[at], shape.size())]);
  const int policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (by_sizes && policy > 0 && !scales.empty())
    std::ranges::fill(scales, double{policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales)});
  Tensor x = image_input(node);
  for (int at = 0; at < axes.size(); ++at) {
    const int axis = normalize_axis(axes[at], shape.size());
    const auto from = static_cast<double>(shape[axis]);
    const double to =
        by_sizes ? std::round(from * scales[at]) : std::floor(static_cast<float>(from * given[at]));
    if (!(std::abs(to) < 0x1p31)) refuse("cannot resize an axis of {} to {}", from, to);
    const int turned = axis == 1 ? x.rank() - 1 : std::max(axis - 1, 0);
    Resampling how = usual;
    // Opset 10 leaves the rounding open. ONNX Runtime rounds up where it shrinks.
    if (node.version() < 11 && how.method == Resampling::Method::Floor && scales[at] < 1)
      how.method = Resampling::Method::Ceil;
    x = resample(node, x, turned, static_cast<Index>(to), scales[at], how);
  }
  return node.channels_first(x);
}

}  // namespace

Tensor onnx_convolution(NodeCall& node, Tensor x, Tensor kernel, Tensor bias) {
  x = node.channels_last(x);
  kernel = turned_kernel(node, kernel);
  return with_channel_bias(
      node, convolve(x, kernel, padded_slides(node, x, kernel_sizes(kernel)), node.integer("group", 1)),
      bias);
}

Tensor onnx_average_pool(NodeCall& node, Tensor x) {
  return pool_image(node, x, node.flag("count_include_pad") ? Pooling::AverageWithPadding : Pooling::Average);
}

void add_onnx_images(Dialect& ops) {
  ops.add("Conv", [](NodeCall& node) {
    const Tensors operands{node.input(0), node.input(1), node.optional_input(2)};
    return onnx_convolution(node, operands[0], operands[1], operands[2]);
  });
  ops.add("ConvTranspose", transposed_convolution);
  ops.add("MaxPool", [](NodeCall& node) { return pool_image(node, node.input(0), Pooling::Max); });
  ops.add("AveragePool", [](NodeCall& node) { return onnx_average_pool(node, node.input(0)); });
  ops.add("GlobalAveragePool", pool_globally<Reduction::Mean>);
  ops.add("GlobalMaxPool", pool_globally<Reduction::Max>);
  ops.add("LRN", response_norm);
  ops.add("Resize Upsample", resize);
  ops.add("DepthToSpace", [](NodeCall& node) {
    return node.channels_first(depth_to_space(image_input(node), node.integer("blocksize"),
                                              node.choice("mode", {"DCR", "CRD"}) == 0));
  });
  ops.add("SpaceToDepth", [](NodeCall& node) {
    return node.channels_first(space_to_depth(image_input(node), node.integer("blocksize")));
  });
}

}  // namespace tilesim::frontends
