#include "graph/layer.hpp"
#include "kernels/pooling/pooling.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

Tensor image_of(const LayerCall& layer, int rank) {
  if (layer.input().rank() != rank) {
    refuse("pooling takes [batch, {}, channels], not {}", rank == 4 ? "height, width" : "steps",
           to_string(layer.input().type()));
  }
  return layer.input();
}

Window window_of(const LayerCall& layer) {
  const Dims size = layer.pair("pool_size");
  const Dims strides = layer.has("strides") ? layer.pair("strides") : size;
  const Dims dilation = layer.pair("dilation_rate");
  return with_layer_padding(
      {Slide{size[0], strides[0], dilation[0]}, Slide{size[1], strides[1], dilation[1]}}, layer,
      image_of(layer, 4).shape());
}

std::vector<Parameter> window_parameters(const std::vector<Parameter>& more = {}) {
  std::vector<Parameter> parameters{{"pool_size", "2", "the window's height and width"},
                                    {"strides", "none", "default: the window's size"},
                                    {"padding", "valid", "valid, same, or [[top, bottom], [left, right]]"},
                                    {"dilation_rate", "1", "the distance between taps"}};
  parameters.insert(parameters.end(), more.begin(), more.end());
  return parameters;
}

LayerKind global_pooling(const std::string& name, std::vector<std::string> aliases, Reduction reduction,
                         const Dims& axes) {
  return {
      .name = name,
      .aliases = std::move(aliases),
      .summary = reduction == Reduction::Max ? "The maximum of each channel." : "The mean of each channel.",
      .parameters = {{"keepdims", "false", "keep the pooled axes, with extent 1"}},
      .build =
          [=](const LayerCall& layer) {
            return Tensors{reduce(reduction, image_of(layer, axes.size() + 2), axes, layer.flag("keepdims"))};
          },
  };
}

const RegisterLayer kMaxPoolLayer({
    .name = "max_pool2d",
    .aliases = {"MaxPooling2D"},
    .summary = "The maximum of each window.",
    .parameters = window_parameters(),
    .build = [](const LayerCall& layer) { return Tensors{max_pool2d(layer.input(), window_of(layer))}; },
});

const RegisterLayer kAveragePoolLayer({
    .name = "avg_pool2d",
    .aliases = {"AveragePooling2D"},
    .summary = "The mean of each window.",
    .parameters = window_parameters({{"count_padding", "false", "count padding as zeros"}}),
    .build =
        [](const LayerCall& layer) {
          return Tensors{avg_pool2d(layer.input(), window_of(layer), layer.flag("count_padding"))};
        },
});

const std::array kGlobalPoolLayers{
    RegisterLayer(global_pooling("global_avg_pool2d", {"GlobalAveragePooling2D"}, Reduction::Mean, {1, 2})),
    RegisterLayer(global_pooling("global_max_pool2d", {"GlobalMaxPooling2D"}, Reduction::Max, {1, 2})),
    RegisterLayer(global_pooling("global_avg_pool1d", {"GlobalAveragePooling1D"}, Reduction::Mean, {1})),
    RegisterLayer(global_pooling("global_max_pool1d", {"GlobalMaxPooling1D"}, Reduction::Max, {1})),
};

}  // namespace
}  // namespace tilesim::kernels
