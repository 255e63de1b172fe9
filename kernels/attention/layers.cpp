#include <cmath>

#include "graph/layer.hpp"
#include "kernels/attention/cache.hpp"
#include "kernels/attention/rotary.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/product.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

constexpr Index kMostAttentionBlocks = 1024;

struct Heads {
  Index of_query = 0;
  Index of_key = 0;
  Index key_depth = 0;
  Index value_depth = 0;
};

/// A dense layer from the axes after x's second to `to`, with Keras's weights ROLE/kernel and ROLE/bias.
Tensor project(const LayerCall& layer, const std::string& role, Tensor x, const Dims& to) {
  const Dims rows = x.shape().sub(0, 2);
  const Dims from = x.shape().sub(2, x.rank());
  const Tensor kernel = layer.weight(role + "/kernel", {x.dtype(), from.joined(to)},
                                     Initializer::glorot_uniform(from.product(), to.product()));
  Tensor y =
      matmul(reshape(x, rows.joined({from.product()})), reshape(kernel, {from.product(), to.product()}));
  if (layer.flag("use_bias"))
    y = y + reshape(layer.weight(role + "/bias", {x.dtype(), to}, Initializer::constant(0)), {-1});
  return reshape(y, rows.joined(to));
}

Position position_of(const LayerCall& layer) {
  if (!layer.has("context")) return {};
  const Index positions = layer.input().shape()[1];
  if (layer.positive("context") < positions)
    layer.reject("context",
                 fmt::format("it includes this step's {} positions, so it cannot be less", positions));
  if (layer.inputs.size() > 1) layer.reject("context", "only self-attention, with one input, has a cache");
  if (layer.training) layer.reject("context", "a model that trains has no cache");
  return {layer.positive("context") - positions, layer.graph().find(kPositionInput)};
}

std::optional<Index> window_of(const LayerCall& layer) {
  if (!layer.has("sliding_window")) return std::nullopt;
  if (!layer.flag("use_causal_mask") || layer.inputs.size() > 1)
    layer.reject("sliding_window", "it needs self-attention with use_causal_mask");
  return layer.positive("sliding_window");
}

AttentionOptions options_of(const LayerCall& layer) {
  AttentionOptions options;
  const double rate = layer.number("dropout");
  if (!(rate >= 0 && rate < 1)) layer.reject("dropout", "it must lie in [0, 1)");
  options.dropout = layer.training ? rate : 0;
  const std::optional<Index> window = window_of(layer);
  if (layer.flag("use_causal_mask")) options.band = Band::causal(0, window);
  if (layer.has("soft_cap")) {
    options.soft_cap = layer.number("soft_cap");
    if (!(options.soft_cap > 0 && std::isfinite(options.soft_cap)))
      layer.reject("soft_cap", "it must be above 0");
  }
  if (layer.has("block_size")) {
    const Index positions = layer.input().shape()[1];
    options.block_size = layer.positive("block_size");
    if (ceil_div(positions, options.block_size) > kMostAttentionBlocks)
      layer.reject("block_size",
                   fmt::format("{} positions may make at most {} blocks", positions, kMostAttentionBlocks));
  }
  return options;
}

Tensors build_attention(const LayerCall& layer, const Heads& heads) {
  for (const Tensor& x : layer.inputs) {
    if (x.rank() != 3 || x.shape().product() == 0)
      refuse("an input must be [batch, positions, features], not {}", to_string(x.type()));
  }
  const Position position = position_of(layer);
  AttentionOptions options = options_of(layer);
  Tensor query = project(layer, "query", layer.input(), {heads.of_query, heads.key_depth});
  Tensor key = project(layer, "key", layer.inputs.back(), {heads.of_key, heads.key_depth});
  Tensor value = project(layer, "value", layer.input(layer.inputs.size() > 1 ? 1 : 0),
                         {heads.of_key, heads.value_depth});
  if (layer.has("rotary_wavelength")) {
    if (layer.inputs.size() > 1) layer.reject("rotary_wavelength", "it needs self-attention, with one input");
    const Tensors turned =
        rotary({query, key}, Rotation::plain(heads.key_depth, layer.number("rotary_wavelength")), position);
    query = turned[0];
    key = turned[1];
  }
  key = transpose(key, {0, 2, 1, 3});
  value = transpose(value, {0, 2, 1, 3});
  if (layer.has("context")) {
    const KeyValueCache cache(layer.name, *layer.plan, position, window_of(layer));
    key = cache.through("key", key);
    value = cache.through("value", value);
    if (layer.flag("use_causal_mask") || position.moving) cache.mask(options);
  }
  const Tensor attended = dot_product_attention(query, key, value, options);
  const Tensor y =
      project(layer, "attention_output", attended,
              {layer.has("output_shape") ? layer.positive("output_shape") : layer.input().shape()[2]});
  return layer.has("context") ? Tensors{y, key, value} : Tensors{y};
}

Tensors build_multi_head(const LayerCall& layer) {
  const Index heads = layer.positive("num_heads");
  const Index depth = layer.positive("key_dim");
  return build_attention(layer,
                         {heads, heads, depth, layer.has("value_dim") ? layer.positive("value_dim") : depth});
}

Tensors build_grouped_query(const LayerCall& layer) {
  const Index depth = layer.positive("head_dim");
  const Heads heads{layer.positive("num_query_heads"), layer.positive("num_key_value_heads"), depth, depth};
  if (heads.of_query % heads.of_key != 0)
    layer.reject("num_key_value_heads",
                 fmt::format("{} must divide the {} query heads", heads.of_key, heads.of_query));
  return build_attention(layer, heads);
}

std::vector<Parameter> with_attention_parameters(std::vector<Parameter> parameters) {
  parameters.insert(
      parameters.end(),
      {{"output_shape", "none", "output features; default: the query's"},
       {"dropout", "0", "the share of attention weights that training drops"},
       {"use_bias", "true", "whether the projections add a bias"},
       {"use_causal_mask", "false", "a position sees no later one"},
       {"sliding_window", "none", "with that mask, a position sees only so many, its own included"},
       {"soft_cap", "none", "a score becomes soft_cap x tanh(score / soft_cap)"},
       {"rotary_wavelength", "none", "turn queries and keys as `rotary` does with this max_wavelength"},
       {"context", "none",
        "cache the keys and values of so many positions, of which this step's are the last"},
       {"block_size", "none", "materialise the scores of so many queries at a time"}});
  return parameters;
}

const RegisterLayer kAttentionLayer({
    .name = "multi_head_attention",
    .summary =
        "Attention. Inputs: the query, the value (default: the query) and the key (default: the value).",
    .most_inputs = 3,
    .parameters = with_attention_parameters({{"num_heads", "", "the number of heads"},
                                             {"key_dim", "", "the depth of a head's query and key"},
                                             {"value_dim", "none",
                                              "the depth of a head's value; default: key_dim"}}),
    .build = build_multi_head,
});

const RegisterLayer kGroupedQueryLayer({
    .name = "grouped_query_attention",
    .aliases = {"GroupQueryAttention"},
    .summary = "As multi_head_attention, but several query heads share each key and value head.",
    .most_inputs = 3,
    .parameters = with_attention_parameters({{"head_dim", "", "the depth of every head"},
                                             {"num_query_heads", "", "the number of query heads"},
                                             {"num_key_value_heads", "", "must divide that"}}),
    .build = build_grouped_query,
});

}  // namespace
}  // namespace tilesim::kernels
