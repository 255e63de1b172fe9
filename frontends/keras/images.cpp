// Convolutions, pooling, padding and resizing, in both data formats.
#include "frontends/keras/images.hpp"

#include "base/text.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/layer.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::frontends {
namespace {

/// `build` takes and gives an image with its channels last.
template <auto build>
Tensor in_data_format(NodeCall& layer) {
  const Tensor x = first_input(layer);
  if (x.rank() < 3) refuse("it takes an image, not {}", to_string(x.shape()));
  if (!has_channels_first_format(layer)) return build(layer, x);
  const Tensor y = build(layer, layer.channels_last(x));
  return y.rank() == x.rank() ? layer.channels_first(y) : y;
}

template <auto build>
void add_image_layers(Dialect& layers, const std::string& before, const std::string& after = "") {
  add_layers<in_data_format<build>>(layers, fmt::format("{0}1D{1} {0}2D{1} {0}3D{1}", before, after));
}

Tensor convolution_layer(NodeCall& layer, Tensor x) {
  const Slides slides = keras_slides(layer, x, "kernel_size");
  const Index groups = layer.integer("groups", 1);
  if (groups < 1) layer.reject("groups");
  const Dims shape = layer.dims("kernel_size").joined({x.shape().back() / groups, layer.integer("filters")});
  return activated(layer, biased(layer, convolve(cast(x, compute_type(layer)),
                                                 keras_weight(layer, "kernel", shape), slides, groups)));
}

Tensor convolve_each_channel(NodeCall& layer, Tensor x, const std::string& role) {
  const Slides slides = keras_slides(layer, x, "kernel_size");
  const Dims sizes = layer.dims("kernel_size");
  const Tensor kernel =
      keras_weight(layer, role, sizes.joined({x.shape().back(), layer.integer("depth_multiplier", 1)}));
  return convolve(cast(x, compute_type(layer)), reshape(kernel, sizes.joined({1, -1})), slides,
                  x.shape().back());
}

Tensor depthwise_layer(NodeCall& layer, Tensor x) {
  return activated(layer, biased(layer, convolve_each_channel(layer, x, "kernel")));
}

Tensor separable_layer(NodeCall& layer, Tensor x) {
  const Tensor y = convolve_each_channel(layer, x, "depthwise_kernel");
  const Dims shape = Dims::filled(x.rank() - 2, 1).joined({y.shape().back(), layer.integer("filters")});
  return activated(layer, biased(layer, convolve(y, keras_weight(layer, "pointwise_kernel", shape),
                                                 Slides(x.rank() - 2), 1)));
}

Tensor transposed_layer(NodeCall& layer, Tensor x) {
  Slides slides = keras_slides(layer, x, "kernel_size");
  const bool same = layer.choice("padding", {"valid", "same"}) == 1;
  Dims extra = layer.dims("output_padding", Dims{});
  if (extra.size() == 1) extra = Dims::filled(x.rank() - 2, extra[0]);
  if (!extra.empty() && extra.size() != x.rank() - 2) layer.reject("output_padding");
  Dims shape = x.shape().with(x.rank() - 1, layer.integer("filters"));
  for (int axis = 0; axis < std::ssize(slides); ++axis) {
    graph::Slide& slide = slides[axis];
    const Index last = extra.empty() ? (same ? slide.stride : std::max(slide.reach(), slide.stride))
                                     : checked_add(same ? slide.reach() % 2 : slide.reach(), extra[axis]);
    shape[axis + 1] = checked_add(checked_mul(shape[axis + 1] - 1, slide.stride), last);
    if (same) slide = slide.with_same_padding(shape[axis + 1]);
  }
  const Tensor kernel =
      keras_weight(layer, "kernel", layer.dims("kernel_size").joined({shape.back(), x.shape().back()}));
  return activated(
      layer, biased(layer, convolve_transposed(cast(x, compute_type(layer)), kernel, slides, 1, shape)));
}

template <Pooling pooling>
Tensor pooling_layer(NodeCall& layer, Tensor x) {
  return pool(cast(x, compute_type(layer)), keras_slides(layer, x, "pool_size"), pooling);
}

template <Pooling pooling>
Tensor adaptive_pooling(NodeCall& layer, Tensor x) {
  Dims sizes = layer.dims("output_size");
  if (sizes.size() == 1) sizes = Dims::filled(x.rank() - 2, sizes[0]);
  for (int axis = 0; axis < std::min(sizes.size(), x.rank() - 2); ++axis) {
    if (sizes[axis] < 1 || x.shape()[axis + 1] % sizes[axis] != 0) layer.reject("output_size");
    sizes[axis] = x.shape()[axis + 1] / sizes[axis];
  }
  return pool(cast(x, compute_type(layer)), make_slides(x, sizes, sizes, Dims::filled(sizes.size(), 1)),
              pooling);
}

template <Reduction kind>
Tensor global_pooling(NodeCall& layer, Tensor x) {
  const Dims axes = Dims::iota(x.rank() - 1).erased(0);
  const bool keeps = layer.flag("keepdims");
  x = cast(x, compute_type(layer));
  const Tensor mask = kind == Reduction::Mean && x.rank() == 3 ? input_mask(layer) : Tensor{};
  if (!mask) return reduce(kind, x, axes, keeps);
  const Tensor counts = expand_dims(cast(mask, x.dtype()), 2);
  const Tensor kept = map("mask", {x, counts}, select(Expr::operand(1), Expr::operand(0), 0));
  return reduce(Reduction::Sum, kept, axes, keeps) / reduce(Reduction::Sum, counts, axes, keeps);
}

/// What a key gives before and after each axis of x: one number for all, one for each axis, or a pair for
/// each.
std::array<Dims, 2> sides_given(NodeCall& layer, Tensor x, const std::string& key) {
  const graph::Argument given = layer.argument(key);
  const int axes = x.rank() - 2;
  std::vector<graph::Argument> each = given.items;
  if (each.empty() || (axes == 1 && each.size() == 2)) each.assign(axes, given);
  if (std::ssize(each) != axes) layer.reject(key);
  std::array sides{Dims::filled(x.rank(), 0), Dims::filled(x.rank(), 0)};
  for (int axis = 0; axis < axes; ++axis) {
    const std::vector<graph::Argument>& pair = each[axis].items;
    if (!pair.empty() && pair.size() != 2) layer.reject(key);
    for (const int side : {0, 1}) {
      sides[side][axis + 1] = parse_integer(pair.empty() ? each[axis].text : pair[side].text);
      if (sides[side][axis + 1] < 0 || sides[side][axis + 1] > graph::kMostElements) layer.reject(key);
    }
  }
  return sides;
}

Tensor padding_layer(NodeCall& layer, Tensor x) {
  const auto [before, after] = sides_given(layer, x, "padding");
  return pad(x, before, after);
}

Tensor cropping_layer(NodeCall& layer, Tensor x) {
  const auto [before, after] = sides_given(layer, x, "cropping");
  for (int axis = 1; axis < x.rank() - 1; ++axis)
    x = slice(x, axis, before[axis], x.shape()[axis] - before[axis] - after[axis]);
  return x;
}

Tensor center_crop(NodeCall& layer, Tensor x) {
  for (const auto& [axis, key] : {std::pair(1, "height"), std::pair(2, "width")}) {
    const Index extent = layer.integer(key);
    if (extent < 1 || extent > x.shape()[axis]) layer.reject(key);
    x = slice(x, axis, (x.shape()[axis] - extent) / 2, extent);
  }
  return cast(x, compute_type(layer));
}

Tensor resized(NodeCall& layer, Tensor x, const Dims& sizes, const std::string& usual) {
  using enum Resampling::Method;
  const std::string method = layer.text("interpolation", usual);
  if (method != "nearest" && method != "bilinear" && method != "bicubic") layer.reject("interpolation");
  Resampling how{.method = method == "bicubic" ? Cubic : Linear,
                 .cubic_coefficient = -0.5,
                 .exclude_outside = method == "bicubic",
                 .as_tensorflow = true};
  if (method == "nearest")
    how = {.coordinates = Resampling::Coordinates::ShiftedHalfPixel, .method = Floor, .as_tensorflow = true};
  for (int axis = 1; axis <= sizes.size(); ++axis)
    x = resample(layer, x, axis, sizes[axis - 1],
                 static_cast<double>(sizes[axis - 1]) / static_cast<double>(x.shape()[axis]), how);
  return x;
}

Tensor upsampling_layer(NodeCall& layer, Tensor x) {
  Dims sizes = layer.dims("size");
  if (sizes.size() != x.rank() - 2) layer.reject("size");
  for (int axis = 0; axis < sizes.size(); ++axis) sizes[axis] = checked_mul(sizes[axis], x.shape()[axis + 1]);
  return resized(layer, x, sizes, "nearest");
}

Tensor resizing_layer(NodeCall& layer, Tensor x) {
  for (const char* key : {"crop_to_aspect_ratio", "pad_to_aspect_ratio", "antialias"}) {
    if (layer.flag(key)) layer.reject(key);
  }
  layer.skip("fill_mode fill_value");  // These apply only to padding.
  return resized(layer, cast(x, compute_type(layer)), {layer.integer("height"), layer.integer("width")},
                 "bilinear");
}

Tensor flatten_layer(NodeCall& layer) {
  Tensor x = first_input(layer);
  if (has_channels_first_format(layer) && x.rank() > 2) x = layer.channels_last(x);
  return reshape(x, {x.shape()[0], -1});
}

}  // namespace

bool has_channels_first_format(NodeCall& layer) {
  return layer.choice("data_format", {"channels_last", "channels_first"}) == 1;
}

Slides keras_slides(NodeCall& layer, Tensor x, const std::string& size_key) {
  const auto for_each_axis = [&](const Dims& list) {
    return list.size() == 1 ? Dims::filled(x.rank() - 2, list[0]) : list;
  };
  const Dims sizes = for_each_axis(layer.dims(size_key));
  Slides slides =
      make_slides(x, sizes, for_each_axis(layer.dims("strides", size_key == "pool_size" ? sizes : Dims{1})),
                  for_each_axis(layer.dims("dilation_rate", Dims{1})));
  const int padding = layer.choice("padding", {"valid", "same", "causal"});
  for (int axis = 0; axis < sizes.size(); ++axis) {
    if (padding == 1) slides[axis] = slides[axis].with_same_padding(x.shape()[axis + 1]);
    if (padding == 2) set_padding(slides[axis], slides[axis].reach() - 1, 0);
  }
  return slides;
}

void add_keras_images(Dialect& layers) {
  add_image_layers<convolution_layer>(layers, "Conv");
  add_image_layers<transposed_layer>(layers, "Conv", "Transpose");
  add_image_layers<pooling_layer<Pooling::Max>>(layers, "MaxPooling");
  add_image_layers<pooling_layer<Pooling::Average>>(layers, "AveragePooling");
  add_image_layers<adaptive_pooling<Pooling::Max>>(layers, "AdaptiveMaxPooling");
  add_image_layers<adaptive_pooling<Pooling::Average>>(layers, "AdaptiveAveragePooling");
  add_image_layers<global_pooling<Reduction::Max>>(layers, "GlobalMaxPooling");
  add_image_layers<global_pooling<Reduction::Mean>>(layers, "GlobalAveragePooling");
  add_image_layers<padding_layer>(layers, "ZeroPadding");
  add_image_layers<cropping_layer>(layers, "Cropping");
  add_image_layers<upsampling_layer>(layers, "UpSampling");
  add_layers<in_data_format<depthwise_layer>>(layers, "DepthwiseConv1D DepthwiseConv2D");
  add_layers<in_data_format<separable_layer>>(layers, "SeparableConv1D SeparableConv2D");
  add_layers<in_data_format<center_crop>>(layers, "CenterCrop");
  add_layers<in_data_format<resizing_layer>>(layers, "Resizing");
  add_layers<flatten_layer>(layers, "Flatten");
}

}  // namespace tilesim::frontends
