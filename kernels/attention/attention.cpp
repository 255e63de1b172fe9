#include "kernels/attention/attention.hpp"

#include <cmath>
#include <limits>

#include "kernels/dropout/dropout.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/product.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// From [batch, a, b x group, depth] to [batch, b, a x group, depth]. It makes the heads that share a key
/// into rows of one product, so that the key is read once for all of them, and turns those rows back.
Tensor swap_in_groups(Tensor x, Index group) {
  if (group == 1) return transpose(x, {0, 2, 1, 3});
  const Dims& shape = x.shape();
  const Tensor grouped = reshape(x, {shape[0], shape[1], shape[2] / group, group, shape[3]});
  return reshape(transpose(grouped, {0, 2, 1, 3, 4}), {shape[0], shape[2] / group, -1, shape[3]});
}

/// The mask is never stored: it compares a number for each row with one for each key.
Tensor hide_later_keys(Tensor scores, Index first_position, Index group) {
  Graph& graph = *scores.graph;
  const Tensor rows = reshape(iota(graph, scores.shape()[2]), {-1, 1});
  const Tensor first_rows =
      map("causal_mask", {iota(graph, scores.shape()[3])},
          (Expr::operand(0) - static_cast<double>(first_position)) * static_cast<double>(group));
  return map("causal_mask", {scores, rows, first_rows},
             select(call(Fn::Less, Expr::operand(1), Expr::operand(2)),
                    -std::numeric_limits<double>::infinity(), Expr::operand(0)));
}

Tensor positions_of(Tensor x, Index first, Index count) {
  return count == x.shape()[2] ? x : slice(x, 2, first, count);
}

}  // namespace

Tensor dot_product_attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  const Dims& shape = query.shape();
  if (key.shape().sub(0, 3) != value.shape().sub(0, 3) || shape[0] != key.shape()[0] ||
      shape[3] != key.shape()[3] || shape[2] % key.shape()[1] != 0) {
    refuse("the query {}, the key {} and the value {} do not go together", to_string(shape),
           to_string(key.shape()), to_string(value.shape()));
  }
  const Index group = shape[2] / key.shape()[1];
  const Index all_keys = key.shape()[2];
  const double scale = 1 / std::sqrt(static_cast<double>(shape[3]));
  const Tensor rows = swap_in_groups(map("multiply", {query}, Expr::operand(0) * scale), group);
  const Index block_size = options.block_size > 0 ? options.block_size : shape[1];
  Tensors blocks;
  for (Index first = 0; first < shape[1]; first += block_size) {
    const Index queries = std::min(block_size, shape[1] - first);
    const Index position = options.first_position + first;
    const Index keys = options.causal ? std::min(all_keys, position + queries) : all_keys;
    Tensor scores =
        matmul(positions_of(rows, first * group, queries * group), positions_of(key, 0, keys), false, true);
    if (options.causal && keys > position + 1) scores = hide_later_keys(scores, position, group);
    blocks.push_back(matmul(dropout(softmax(scores), options.dropout), positions_of(value, 0, keys)));
  }
  return swap_in_groups(blocks.size() == 1 ? blocks.front() : concat(blocks, 2), group);
}

}  // namespace tilesim::kernels
