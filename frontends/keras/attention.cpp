#include "frontends/import/attention.hpp"

#include "frontends/import/indexing.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/keras/layer.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"

namespace tilesim::frontends {
namespace {

double hidden_score(DType dtype) { return dtype == DType::Float16 ? -3e4 : -1e9; }

/// A dense layer from the last `rank` axes of x to `to`, with the weights ROLE/kernel and ROLE/bias.
Tensor project(NodeCall& layer, const std::string& role, Tensor x, int rank, const Dims& to) {
  const Dims rows = x.shape().sub(0, x.rank() - rank);
  const Dims from = x.shape().sub(x.rank() - rank, x.rank());
  const Tensor kernel = keras_weight(layer, role + "/kernel", from.joined(to));
  Tensor y =
      matmul(reshape(x, rows.joined({from.product()})), reshape(kernel, {from.product(), to.product()}));
  if (layer.flag("use_bias", true))
    y = y + reshape(keras_weight(layer, role + "/bias", to, graph::Initializer{}), {-1});
  return reshape(y, rows.joined(to));
}

/// The mask that the call names, or else the one that this argument carries.
Tensor mask_for(NodeCall& layer, int position, const std::string& name) {
  if (const Tensor named = tensor_given(layer, -1, name + "_mask")) return cast(named, DType::Bool);
  const Tensors carried = masks_carried(layer, position, name);
  return carried.empty() ? Tensor{} : carried[0];
}

/// [batch, heads, queries, keys], or none.
Tensor combined_mask(NodeCall& layer) {
  Tensor all = tensor_given(layer, 3, "attention_mask");
  if (all) all = cast(all, DType::Bool);
  while (all && all.rank() < 4) all = expand_dims(all, std::max(all.rank() - 2, 0));
  for (const auto& [position, name] : {std::pair(0, "query"), std::pair(1, "value"), std::pair(2, "key")}) {
    const Tensor own = mask_for(layer, position, name);
    if (!own) continue;
    const Tensor shaped = expand_dims(expand_dims(own, 1), position == 0 ? -1 : 1);
    all = all ? kernels::apply(Fn::And, {all, shaped}) : shaped;
  }
  return all;
}

Tensors heads_layer(NodeCall& layer) {
  const bool grouped = layer.node().op != "MultiHeadAttention";
  const Tensor query = float_input(layer);
  const Tensor value = tensor_given(layer, 1, "value");
  const Tensor key = tensor_given(layer, 2, "key") ? tensor_given(layer, 2, "key") : value;
  if (!value || query.rank() < 3 || value.rank() != query.rank() || key.rank() != query.rank())
    refuse("it takes a query and a value of [batch, positions..., features]");
  layer.skip("query_shape key_shape value_shape flash_attention");
  const Dims all_axes = Dims::iota(query.rank() - 1).erased(0);
  const Dims axes = kernels::normalize_axes(layer.dims("attention_axes", all_axes), query.rank());
  if (axes.contains(0) || axes.contains(query.rank() - 1)) layer.reject("attention_axes");
  // The other axes join the batch, and those that are attended over become one.
  Dims order{0};
  for (const Index axis : all_axes) {
    if (!axes.contains(axis)) order.push_back(axis);
  }
  const int batch_rank = order.size();
  order = order.joined(axes).joined({query.rank() - 1});
  const auto as_sequences = [&](Tensor x) {
    return reshape(transpose(x, order),
                   {x.shape().picked(order.sub(0, batch_rank)).product(), -1, x.shape().back()});
  };
  const Index heads = layer.integer(grouped ? "num_query_heads" : "num_heads");
  const Index key_heads = grouped ? layer.integer("num_key_value_heads") : heads;
  const Index depth = layer.integer(grouped ? "head_dim" : "key_dim");
  const Tensors projected{
      project(layer, "query", as_sequences(query), 1, {heads, depth}),
      project(layer, "key", as_sequences(key), 1, {key_heads, depth}),
      project(layer, "value", as_sequences(value), 1, {key_heads, layer.integer("value_dim", depth)})};
  Attending how{.mask = combined_mask(layer),
                .hidden_score = hidden_score(query.dtype()),
                .causal = layer.flag("use_causal_mask"),
                .dropout = trains(layer) ? layer.number("dropout", 0) : 0,
                .gives_weights = layer.flag("return_attention_scores")};
  if (query.rank() > 3 && (how.mask || how.causal || how.gives_weights))
    NodeCall::unsupported("masks and scores are implemented only for inputs of three axes");
  // Where Keras 3 writes the softmax out, a query that sees nothing gives zeros.
  how.zeroes_hidden = layer.version() >= 3 && (layer.number("dropout", 0) > 0 || how.gives_weights);
  const Attended attended = attend(projected[0], heads_first(projected[1]), heads_first(projected[2]), how);
  const Dims features = layer.dims("output_shape", Dims{query.shape().back()});
  const Tensor y = project(layer, "attention_output", attended.output, 2, features);
  const Dims back = inverse_permutation(order.erased(order.size() - 1));
  const Tensor shaped = reshape(y, query.shape().picked(order).erased(query.rank() - 1).joined(features));
  layer.set_mask(0, mask_for(layer, 0, "query"));
  return {transpose(shaped, back.joined(Dims::iota(shaped.rank()).sub(back.size(), shaped.rank()))),
          attended.weights};
}

/// Luong's and Bahdanau's.
Tensors scoring_layer(NodeCall& layer) {
  const Tensors inputs = first_inputs(layer);
  if (inputs.size() < 2 || inputs.size() > 3 ||
      std::ranges::any_of(inputs, [](Tensor x) { return x.rank() < 3; }))
    refuse("it takes a query, a value and perhaps a key, each of [batch, positions, features]");
  const Tensor query = inputs[0];
  const Tensor key = inputs.back();
  const bool additive = layer.node().op == "AdditiveAttention";
  const auto one = graph::Initializer::constant(1);
  Tensor scale = layer.graph().scalar(1, query.dtype());
  if (layer.flag("use_scale"))
    scale = additive ? keras_weight(layer, "scale", {query.shape().back()})
                     : keras_weight(layer, "scale", {}, one);
  Tensor scores;
  if (layer.choice("score_mode", {"dot", "concat"}) == 0 && !additive) {
    scores = matmul(query, key, false, true) * scale;
  } else {
    const Expr sum = Expr::operand(0) + Expr::operand(1);
    const Expr factor = Expr::operand(2);
    scores = reduce(Reduction::Sum,
                    map("score", {expand_dims(query, -2), expand_dims(key, -3), scale},
                        additive ? factor * call(Fn::Tanh, sum) : call(Fn::Tanh, factor * sum)),
                    {-1});
    if (!additive) scores = scores * keras_weight(layer, "concat_score_weight", {}, one);
  }
  Tensors masks = tensors_given(layer, 1, "mask");
  if (masks.size() < 2) masks = masks_carried(layer, 0, "");
  Tensor visible = masks[1] ? expand_dims(cast(masks[1], DType::Bool), -2) : Tensor{};
  if (layer.flag("use_causal_mask") | layer.flag("causal")) {
    const Tensor earlier =
        kernels::apply(Fn::LessEqual, {positions_along(layer.graph(), scores.shape(), scores.rank() - 1),
                                       positions_along(layer.graph(), scores.shape(), scores.rank() - 2)});
    visible = visible ? kernels::apply(Fn::And, {visible, earlier}) : earlier;
  }
  if (visible)
    scores = map("mask", {scores, visible},
                 select(Expr::operand(1), Expr::operand(0), hidden_score(query.dtype())));
  const Tensor weights = dropout(softmax(scores), trains(layer) ? layer.number("dropout", 0) : 0);
  Tensor y = matmul(weights, inputs[1]);
  if (masks[0])
    y = map("mask", {y, expand_dims(masks[0], -1)}, select(Expr::operand(1), Expr::operand(0), 0));
  layer.set_mask(0, masks[0]);
  return {y, layer.flag("return_attention_scores") ? weights : Tensor{}};
}

}  // namespace

void add_keras_attention(Dialect& layers) {
  add_layers<heads_layer>(layers, "GroupedQueryAttention GroupQueryAttention MultiHeadAttention");
  add_layers<scoring_layer>(layers, "AdditiveAttention Attention");
}

}  // namespace tilesim::frontends
