#include "graph/layer.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/gather/gather.hpp"
#include "kernels/product/product.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Tensor kernel_weight(const LayerCall& call, const Dims& shape, Index fan_in, Index fan_out) {
  return call.weight("kernel", {call.input().dtype(), shape}, Initializer::glorot_uniform(fan_in, fan_out));
}

Tensors bias_and_activation(const LayerCall& call, Tensor y) {
  if (call.flag("use_bias"))
    y = y + call.weight("bias", {y.dtype(), {y.shape().back()}}, Initializer::constant(0));
  return {call.has("activation") ? activate(y, call.text("activation")) : y};
}

Tensor tied_table(const LayerCall& call, Index features) {
  const std::string layer = call.text("tied_to");
  const Tensor table = call.graph().find(layer + "/embeddings");
  if (!table) call.reject("tied_to", fmt::format("no embedding layer '{}' comes before this one", layer));
  const Dims wanted{call.has("units") ? call.positive("units") : table.shape()[0], features};
  if (table.shape() != wanted) {
    call.reject("tied_to", fmt::format("the table of '{}' is {}, and this layer needs {}", layer,
                                       to_string(table.shape()), to_string(wanted)));
  }
  return table;
}

Tensors build_dense(const LayerCall& call) {
  const Tensor x = call.input();
  if (x.rank() == 0) refuse("dense needs an axis of features, and got a scalar");
  const Index features = x.shape().back();
  const Tensor rows = x.rank() == 1 ? expand_dims(x, 0) : x;
  Tensor y;
  if (call.has("tied_to")) {
    y = tied_product(rows, tied_table(call, features));
  } else {
    if (!call.has("units")) refuse("dense needs the key 'units'");
    const Index units = call.positive("units");
    y = matmul(rows, kernel_weight(call, {features, units}, features, units));
  }
  return bias_and_activation(call, x.rank() == 1 ? squeeze(y, 0) : y);
}

Window window_of(const LayerCall& call) {
  const Dims size = call.pair("kernel_size");
  const Dims stride = call.pair("strides");
  const Dims dilation = call.pair("dilation_rate");
  return with_layer_padding({Slide{size[0], stride[0], dilation[0]}, Slide{size[1], stride[1], dilation[1]}},
                            call, call.input().shape());
}

Tensors build_conv2d(const LayerCall& call) {
  const Window window = window_of(call);
  const Index channels = call.input().shape()[3];
  const Index filters = call.positive("filters");
  const Index groups = call.positive("groups");
  if (channels % groups != 0 || filters % groups != 0) {
    call.reject("groups", fmt::format("{} must divide both the {} channels and the {} filters", groups,
                                      channels, filters));
  }
  const Index taps = checked_mul(window[0].size, window[1].size);
  const Tensor kernel = kernel_weight(call, {window[0].size, window[1].size, channels / groups, filters},
                                      checked_mul(taps, channels / groups), checked_mul(taps, filters));
  return bias_and_activation(call, conv2d(call.input(), kernel, window, groups));
}

Tensors build_depthwise(const LayerCall& call) {
  const Window window = window_of(call);
  const Index channels = call.input().shape()[3];
  const Index multiplier = call.positive("depth_multiplier");
  const Index taps = checked_mul(window[0].size, window[1].size);
  const Tensor kernel = kernel_weight(call, {window[0].size, window[1].size, channels, multiplier},
                                      checked_mul(taps, channels), checked_mul(taps, multiplier));
  return bias_and_activation(
      call, conv2d(call.input(), reshape(kernel, {window[0].size, window[1].size, 1, -1}), window, channels));
}

std::vector<Parameter> with_output_parameters(std::vector<Parameter> parameters) {
  parameters.push_back({"activation", "none", "applied to the result"});
  parameters.push_back({"use_bias", "true", "whether a bias is added"});
  return parameters;
}

std::vector<Parameter> with_window_parameters(std::vector<Parameter> parameters) {
  parameters.push_back({"kernel_size", "", "height and width"});
  parameters.push_back({"strides", "1", "along height and width"});
  parameters.push_back({"padding", "valid", "valid, same or [[top, bottom], [left, right]]"});
  parameters.push_back({"dilation_rate", "1", "the distance between taps"});
  return with_output_parameters(std::move(parameters));
}

const RegisterLayer kMatMul({"matmul",
                             {},
                             "The product of two matrices, or of two stacks of them",
                             2,
                             2,
                             {{"transpose_a", "false", "swap the first input's last axes"},
                              {"transpose_b", "false", "swap the second's"}},
                             [](const LayerCall& call) {
                               return Tensors{matmul(call.input(0), call.input(1), call.flag("transpose_a"),
                                                     call.flag("transpose_b"))};
                             }});
const RegisterLayer kDense(
    {"dense",
     {},
     "A fully connected layer over the last axis",
     1,
     1,
     with_output_parameters({{"units", "none", "output features; required unless tied"},
                             {"tied_to", "none",
                              "an embedding layer whose table, transposed, is the kernel"}}),
     build_dense});
const RegisterLayer kConv2d({"conv2d",
                             {"Convolution2D"},
                             "A convolution over an NHWC image",
                             1,
                             1,
                             with_window_parameters({{"filters", "", "output channels"},
                                                     {"groups", "1",
                                                      "of channels that are convolved apart"}}),
                             build_conv2d});
const RegisterLayer kDepthwise({"depthwise_conv2d",
                                {},
                                "A convolution of each channel on its own",
                                1,
                                1,
                                with_window_parameters({{"depth_multiplier", "1",
                                                         "filters for each channel"}}),
                                build_depthwise});

}  // namespace
}  // namespace tilesim::kernels
