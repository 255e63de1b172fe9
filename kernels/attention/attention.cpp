#include "kernels/attention/attention.hpp"

#include <cmath>

#include "kernels/core/layer.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/product.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Tensor swap_positions_and_heads(Tensor x) { return transpose(x, {0, 2, 1, 3}); }

/// A dense layer from the axes after x's second to `to`, with Keras's weights ROLE/kernel and ROLE/bias.
Tensor project(const LayerCall& layer, const std::string& role, Tensor x, const Dims& to) {
  const Dims rows = x.shape().sub(0, 2);
  const Dims from = x.shape().sub(2, x.rank());
  const Tensor kernel =
      layer.weight(role + "/kernel", {layer.plan->weight_dtype.value_or(x.dtype()), from.joined(to)},
                   Initializer::glorot_uniform(from.product(), to.product()));
  Tensor y =
      matmul(reshape(x, rows.joined({from.product()})), reshape(kernel, {from.product(), to.product()}));
  if (layer.flag("use_bias"))
    y = y + reshape(layer.weight(role + "/bias", {x.dtype(), to}, Initializer::constant(0)), {-1});
  return reshape(y, rows.joined(to));
}

Tensors build_attention(const LayerCall& layer) {
  for (const Tensor& x : layer.inputs) {
    if (x.rank() != 3) refuse("an input must be [batch, positions, features], not {}", to_string(x.type()));
  }
  const Tensor of_values = layer.input(layer.inputs.size() > 1 ? 1 : 0);
  const Index heads = layer.positive("num_heads");
  const Index key_depth = layer.positive("key_dim");
  const double rate = layer.number("dropout");
  if (!(rate >= 0 && rate < 1)) layer.reject("dropout", "it must lie in [0, 1)");
  const Tensor query = project(layer, "query", layer.input(), {heads, key_depth});
  const Tensor key = project(layer, "key", layer.inputs.back(), {heads, key_depth});
  const Tensor value = project(layer, "value", of_values,
                               {heads, layer.has("value_dim") ? layer.positive("value_dim") : key_depth});
  const Tensor attended = dot_product_attention(query, key, value, {.dropout = layer.training ? rate : 0});
  return {project(layer, "attention_output", attended,
                  {layer.has("output_shape") ? layer.positive("output_shape") : layer.input().shape()[2]})};
}

const RegisterLayer kAttentionLayer({
    .name = "multi_head_attention",
    .summary =
        "Attention. Inputs: the query, the value (default: the query) and the key (default: the value).",
    .most_inputs = 3,
    .parameters = {{"num_heads", "", "the number of heads"},
                   {"key_dim", "", "the depth of a head's query and key"},
                   {"value_dim", "none", "the depth of a head's value; default: key_dim"},
                   {"output_shape", "none", "output features; default: the query's"},
                   {"dropout", "0", "the share of attention weights that training drops"},
                   {"use_bias", "true", "whether the projections add a bias"}},
    .build = build_attention,
});

}  // namespace

Tensor dot_product_attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  if (key.shape().sub(0, 3) != value.shape().sub(0, 3) || query.shape().erased(1) != key.shape().erased(1)) {
    refuse("the query {}, the key {} and the value {} do not go together", to_string(query.shape()),
           to_string(key.shape()), to_string(value.shape()));
  }
  const double scale = 1 / std::sqrt(static_cast<double>(query.shape().back()));
  const Tensor scaled = map("multiply", {query}, Expr::operand(0) * scale);
  const Tensor scores = matmul(swap_positions_and_heads(scaled), swap_positions_and_heads(key), false, true);
  const Tensor weights = dropout(softmax(scores), options.dropout);
  return swap_positions_and_heads(matmul(weights, swap_positions_and_heads(value)));
}

}  // namespace tilesim::kernels
