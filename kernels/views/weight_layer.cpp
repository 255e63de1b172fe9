#include "graph/layer.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Dims positive_shape(const LayerCall& layer, const std::string& key) {
  const Dims shape = layer.integers(key);
  if (std::ranges::any_of(shape, [](Index extent) { return extent < 1; }))
    layer.reject(key, "each extent must be at least 1");
  return shape;
}

const RegisterLayer kWeightLayer({
    .name = "weight",
    .summary = "A trainable tensor, NAME/value, such as a class token or a table of positions.",
    .least_inputs = 0,
    .most_inputs = 0,
    .parameters = {{"shape", "", "of the weight"},
                   {"stddev", "0.02", "of its normal initial values"},
                   {"broadcast_to", "none", "the result's shape; default: the weight's"}},
    .build = [](const LayerCall& layer) -> Tensors {
      const Tensor value = layer.weight("value", {layer.dtype, positive_shape(layer, "shape")},
                                        {Initializer::Kind::Normal, 0, layer.number("stddev")});
      return {layer.has("broadcast_to") ? broadcast_to(value, positive_shape(layer, "broadcast_to")) : value};
    },
});

}  // namespace
}  // namespace tilesim::kernels
