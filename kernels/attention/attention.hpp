#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

struct AttentionOptions {
  double dropout = 0;  ///< Of the attention weights.
  bool causal = false;
  Index first_position = 0;  ///< If causal, query i sees the keys up to number first_position + i.
  Index block_size = 0;      ///< The queries whose scores exist at one time; 0: all.
};

/// softmax(query . key / sqrt(depth)) . value for each head. The query and the result are [batch, positions,
/// heads, depth], the key and the value [batch, heads, positions, depth]. If those have fewer heads, each
/// serves a run of the query's.
Tensor dot_product_attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options = {});

/// Each tensor is [batch, positions, ..., depth], with the same positions and depth. Features i and
/// i + depth / 2 turn as a pair, by position / max_wavelength^(2 i / depth) radians.
Tensors rotary(const Tensors& tensors, double max_wavelength, Index first_position = 0);

}  // namespace tilesim::kernels
