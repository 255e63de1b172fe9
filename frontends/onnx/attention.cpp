// Attention and rotary embeddings, as ONNX and ONNX Runtime define them.
#include "frontends/import/attention.hpp"

#include <cmath>

#include "frontends/import/arithmetic.hpp"
#include "frontends/import/indexing.hpp"
#include "frontends/import/selection.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/onnx/rules.hpp"
#include "kernels/gather/gather.hpp"

namespace tilesim::frontends {
namespace {

const Expr kKey = Expr::operand(0);

/// [batch, positions, heads, depth], from three axes or from four with the heads first.
Tensor split_heads(NodeCall& node, Tensor x, const std::string& key) {
  if (x.rank() == 4) {
    node.skip(key);
    return heads_first(x);
  }
  if (x.rank() != 3 || node.integer(key) < 1) refuse("cannot split {} into heads", to_string(x.shape()));
  return reshape(x, {x.shape()[0], x.shape()[1], node.integer(key), -1});
}

Tensor joined_heads(Tensor x) { return reshape(x, {x.shape()[0], x.shape()[1], -1}); }

Tensor after_past(NodeCall& node, int position, Tensor fresh) {
  return node.has_input(position) ? join_along(node, {node.input(position), fresh}, 2) : fresh;
}

Attending scoring_of(NodeCall& node) {
  const double scale = node.number("scale", 0);
  return {.scale = scale == 0 ? std::nullopt : std::optional(scale), .soft_cap = node.number("softcap", 0)};
}

/// Where `visible` is false, the score gains `penalty`.
void hide(Attending& how, Tensor visible, DType dtype, double penalty) {
  if (!how.mask && std::isinf(penalty)) {
    how.mask = cast(visible, DType::Bool);
  } else if (how.mask && how.mask.dtype() == DType::Bool) {
    how.mask = kernels::apply(Fn::And, {how.mask, visible});
  } else {
    const Tensor earlier = how.mask ? how.mask : visible.graph->scalar(0, dtype);
    how.mask = map("mask", {earlier, visible}, Expr::operand(0) + select(Expr::operand(1), 0, penalty));
  }
}

/// A formula of the key's number and of the tensors, each of which has a row for each sample.
Tensor keys_where(Index keys, const Tensors& rows, const Expr& formula) {
  Tensors operands{iota(*rows[0].graph, keys)};
  for (const Tensor row : rows) operands.push_back(reshape(row, {row.shape()[0], 1, -1, 1}));
  return map("mask", operands, {{formula, DType::Bool}}).front();
}

Tensors standard_attention(NodeCall& node) {
  const Tensor query = split_heads(node, node.input(0), "q_num_heads");
  const Tensor key = after_past(node, 4, heads_first(split_heads(node, node.input(1), "kv_num_heads")));
  const Tensor value = after_past(node, 5, heads_first(split_heads(node, node.input(2), "kv_num_heads")));
  const Index keys = key.shape()[2];
  Attending how = scoring_of(node);
  how.mask = node.optional_input(3);
  if (how.mask && how.mask.rank() > 0 && how.mask.shape().back() < keys &&
      (how.mask.shape().back() > 1 || node.version() > 23)) {
    const Dims none = Dims::filled(how.mask.rank(), 0);
    how.mask = pad(how.mask, none, none.with(none.size() - 1, keys - how.mask.shape().back()),
                   how.mask.dtype() == DType::Bool ? 0 : how.hidden_score);
  }
  how.causal = node.flag("is_causal");
  if (node.has_input(4)) how.first_position = node.input_shape(4)[2];
  if (node.has_input(6)) {
    if (how.causal) node.reject("is_causal");
    hide(how, keys_where(keys, {reshape(node.input(6), {-1})}, call(Fn::Less, kKey, Expr::operand(1))),
         query.dtype(), how.hidden_score);
  }
  node.skip("softmax_precision");  // The softmax always works in float32.
  how.gives_weights = node.uses_output(3);
  if (node.integer("qk_matmul_output_mode", 0) != 3 && how.gives_weights)
    NodeCall::unsupported("its scores are implemented only after the softmax, with qk_matmul_output_mode 3");
  const Attended result = attend(query, key, value, how);
  return {node.input_shape(0).size() == 3 ? joined_heads(result.output) : heads_first(result.output), key,
          value, result.weights};
}

/// ONNX Runtime's mask is each sample's length, its end and start, or a 0 or 1 for each key or each score.
void read_padding_mask(NodeCall& node, int position, Tensor query, Index keys, Attending& how) {
  const double penalty = node.number("mask_filter_value", -10000);
  if (!node.has_input(position)) return;
  Tensor mask = node.input(position);
  const Index batch = query.shape()[0];
  const Expr is_before_end = call(Fn::Less, kKey, Expr::operand(1));
  if (mask.shape() == Dims{batch}) {
    mask = keys_where(keys, {mask}, is_before_end);
  } else if (mask.shape() == Dims{2 * batch}) {
    mask = keys_where(keys, split_evenly(mask, 0, 2),
                      call(Fn::And, is_before_end, call(Fn::GreaterEqual, kKey, Expr::operand(2))));
  } else if (mask.rank() == 2 || mask.rank() == 3) {
    mask = reshape(mask, {mask.shape()[0], 1, -1, mask.shape().back()});
  } else {
    NodeCall::unsupported(fmt::format("a mask of the shape {} is not implemented", to_string(mask.shape())));
  }
  hide(how, mask, query.dtype(), penalty);
}

/// `mask` is the position of the padding mask, and the bias of the scores is input 5.
Tensor attend_as_runtime(NodeCall& node, Tensor query, Tensor key, Tensor value, int mask) {
  Attending how = scoring_of(node);
  how.mask = node.optional_input(5);
  read_padding_mask(node, mask, query, key.shape()[2], how);
  how.causal = node.flag("unidirectional");
  how.first_position = key.shape()[2] - query.shape()[1];
  if (how.causal && how.first_position < 0) node.reject("unidirectional");
  if (node.flag("past_present_share_buffer")) node.reject("past_present_share_buffer");
  return joined_heads(attend(query, key, value, how).output);
}

Tensors projecting_attention(NodeCall& node) {
  if (node.flag("do_rotary")) node.reject("do_rotary");
  node.skip("rotary_embedding_dim");
  const Tensor x = node.input(0);
  Tensor all = numpy_matmul(x, node.input(1));
  if (node.has_input(2)) all = all + node.input(2);
  Tensors parts = node.has("qkv_hidden_sizes")
                      ? split_sizes(all, -1, node.attribute("qkv_hidden_sizes").integers)
                      : split_evenly(all, -1, 3);
  if (parts.size() != 3 || all.rank() != 3) node.reject("qkv_hidden_sizes");
  for (Tensor& part : parts) part = split_heads(node, part, "num_heads");
  for (const int at : {1, 2}) {
    parts[at] = heads_first(parts[at]);
    if (node.has_input(4))
      parts[at] = join_along(node, {squeeze(slice(node.input(4), 0, at - 1, 1), 0), parts[at]}, 2);
  }
  return {attend_as_runtime(node, parts[0], parts[1], parts[2], 3),
          node.uses_output(1) ? stack({parts[1], parts[2]}, 0) : Tensor{}};
}

Tensors multi_head_attention(NodeCall& node) {
  Tensors parts;
  Index first_bias = 0;
  for (const int at : {0, 1, 2}) {
    if (!node.has_input(at) || node.input_shape(at).size() > 4)
      NodeCall::unsupported("packed queries, keys or values are not implemented");
    Tensor x = node.input(at);
    // A key and a value of four axes come from a cache, and have their bias.
    if (node.has_input(3) && x.rank() == 3) {
      x = x + slice(node.input(3), 0, first_bias, x.shape()[2]);
      first_bias += x.shape()[2];
    }
    x = split_heads(node, x, "num_heads");
    parts.push_back(at == 0 ? x : after_past(node, 5 + at, heads_first(x)));
  }
  return {attend_as_runtime(node, parts[0], parts[1], parts[2], 4), parts[1], parts[2]};
}

/// Each sample has its own number of cached positions, and its fresh ones follow those.
Tensors grouped_query_attention(NodeCall& node) {
  const Index heads = node.integer("num_heads");
  const Index key_heads = node.integer("kv_num_heads");
  const Tensor x = node.input(0);
  if (x.rank() != 3 || std::min(heads, key_heads) < 1 || std::max(heads, key_heads) > x.shape()[2])
    node.reject("num_heads");
  const Index batch = x.shape()[0];
  const Index fresh = x.shape()[1];
  Tensors parts = node.has_input(1) ? Tensors{split_heads(node, x, "num_heads"),
                                              split_heads(node, node.input(1), "kv_num_heads"),
                                              split_heads(node, node.input(2), "kv_num_heads")}
                                    : split_sizes(reshape(x, {batch, fresh, heads + 2 * key_heads, -1}), 2,
                                                  {heads, key_heads, key_heads});
  const Index stored = node.has_input(3) ? node.input(3).shape()[normalize_axis(2, node.input(3).rank())] : 0;
  const Index total = node.is_known(6) ? node.known_integer(6) : stored + fresh;
  const Index keys = std::max(total, stored);
  if (total < fresh) refuse("its total length {} is less than its {} positions", total, fresh);
  const Tensor last = reshape(node.input(5), {batch, 1});
  const Tensor steps = reshape(iota(node.graph(), fresh), {1, fresh});
  const bool is_prompt = total == fresh;
  const Tensor positions =
      is_prompt
          ? steps
          : map("index", {steps, last}, Expr::operand(0) + Expr::operand(1) + static_cast<double>(1 - fresh));
  const bool interleaved = node.flag("rotary_interleaved");
  if (node.flag("do_rotary")) {
    const Tensor ids = node.has_input(9) ? node.input(9) : positions;
    const Tensors angles{gather(node.input(7), ids), gather(node.input(8), ids)};
    for (const int at : {0, 1}) parts[at] = rotated(parts[at], angles[0], angles[1], interleaved);
  } else {
    for (const int at : {7, 8, 9}) node.skip_input(at);
  }
  const Tensor places = broadcast_to(positions, {batch, fresh});
  const Tensor ids =
      stack({broadcast_to(positions_along(node.graph(), places.shape(), 0), places.shape()), places}, 2);
  for (const int at : {1, 2}) {
    const Dims none = Dims::filled(4, 0);
    if (is_prompt) {
      parts[at] = pad(heads_first(parts[at]), none, none.with(2, keys - fresh));
      node.skip_input(2 + at);
      continue;
    }
    const Tensor past = pad(node.input(2 + at), none, none.with(2, keys - stored));
    // Beyond a sample's own positions, a cache that has grown holds zeros.
    const Tensor own =
        keys == stored
            ? past
            : map("mask",
                  {past, reshape(iota(node.graph(), keys), {keys, 1}), reshape(last, {batch, 1, 1, 1})},
                  select(call(Fn::LessEqual, Expr::operand(1), Expr::operand(2)), Expr::operand(0), 0));
    parts[at] = heads_first(scatter_nd(heads_first(own), ids, parts[at], Scattering::Replace));
  }
  Attending how = scoring_of(node);
  how.mask = node.optional_input(10);
  if (node.integer("smooth_softmax", -1) == 1) node.reject("smooth_softmax");
  if (node.integer("qk_output", 0) != 0) node.reject("qk_output");
  const Index window = node.integer("local_window_size", -1);
  how.causal = is_prompt;
  if (!is_prompt || window > 0) {
    Expr visible = call(Fn::LessEqual, kKey, Expr::operand(1));
    if (window > 0)
      visible =
          call(Fn::And, visible, call(Fn::Greater, kKey, Expr::operand(1) - static_cast<double>(window)));
    hide(how, keys_where(keys, {positions}, visible), x.dtype(), how.hidden_score);
  }
  return {joined_heads(attend(parts[0], parts[1], parts[2], how).output), parts[1], parts[2]};
}

Tensor rotary_embedding(NodeCall& node) {
  const bool is_standard = node.node().op == "RotaryEmbedding";
  const Tensor x = node.input(0);
  Tensors angles{node.input(is_standard ? 1 : 2), node.input(is_standard ? 2 : 3)};
  Tensor ids = node.optional_input(is_standard ? 3 : 1);
  if (x.rank() < 3 || angles[0].rank() < 2 || angles[0].shape().product() == 0)
    refuse("cannot turn {} by {}", to_string(x.shape()), to_string(angles[0].shape()));
  const bool has_heads = x.rank() == 4 || node.integer("num_heads", 0) > 0;
  const Tensor split = has_heads ? split_heads(node, x, "num_heads")
                                 : reshape(x, {x.shape()[0], x.shape()[1], -1, 2 * angles[0].shape().back()});
  // ONNX Runtime's may be only the first position.
  if (ids && ids.rank() < 2) ids = reshape(iota(node.graph(), split.shape()[1]) + ids, {1, -1});
  const Index turned = node.integer("rotary_embedding_dim", 0);
  for (Tensor& table : angles) {
    if (ids) table = gather(table, ids);
    table = slice(table, -1, 0, (turned > 0 ? turned : split.shape()[3]) / 2);
  }
  if (node.number("scale", 1) != 1) node.reject("scale");
  if (node.flag("is_packed_batching")) node.reject("is_packed_batching");
  const Tensor y = rotated(split, angles[0], angles[1], node.flag("interleaved"));
  return x.rank() == 3 ? joined_heads(y) : heads_first(y);
}

}  // namespace

Tensor rotated(Tensor x, Tensor cosines, Tensor sines, bool interleaved) {
  if (cosines.rank() != 3 || sines.shape() != cosines.shape())
    refuse("cannot turn {} by {}", to_string(x.shape()), to_string(cosines.shape()));
  const Index half = cosines.shape()[2];
  const Index step = interleaved ? 2 : 1;
  const Expr real = Expr::operand(0);
  const Expr imaginary = Expr::operand(1);
  const Expr cosine = Expr::operand(2);
  const Expr sine = Expr::operand(3);
  const Tensors turned =
      map("rotary",
          {slice(x, 3, 0, half, step), slice(x, 3, interleaved ? 1 : half, half, step),
           expand_dims(cosines, 2), expand_dims(sines, 2)},
          {{real * cosine - imaginary * sine, x.dtype()}, {real * sine + imaginary * cosine, x.dtype()}});
  const Tensor y = interleaved ? reshape(stack(turned, 4), x.shape().with(3, 2 * half)) : concat(turned, 3);
  return 2 * half == x.shape()[3] ? y : concat({y, slice(x, 3, 2 * half, x.shape()[3] - 2 * half)}, 3);
}

void add_onnx_attention(Dialect& ops) {
  ops.add("Attention", standard_attention);
  ops.add("RotaryEmbedding com.microsoft::RotaryEmbedding", rotary_embedding);
  ops.add("com.microsoft::Attention", projecting_attention);
  ops.add("com.microsoft::MultiHeadAttention", multi_head_attention);
  ops.add("com.microsoft::GroupQueryAttention", grouped_query_attention);
}

}  // namespace tilesim::frontends
