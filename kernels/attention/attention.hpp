#pragma once

#include "kernels/core/graph.hpp"

namespace tilesim::kernels {

struct AttentionOptions {
  double dropout = 0;  ///< Of the attention weights.
};

/// softmax(query . key / sqrt(depth)) . value for each head. All are [batch, positions, heads, depth]; the
/// result has the query's positions and the value's depth.
Tensor dot_product_attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options = {});

}  // namespace tilesim::kernels
