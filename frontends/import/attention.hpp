#pragma once

#include <limits>

#include "frontends/import/node_call.hpp"

// Attention with the options that the frameworks' fused ops have.
namespace tilesim::frontends {

struct Attending {
  std::optional<double> scale;  ///< Default: 1 / sqrt(depth).
  double soft_cap = 0;
  /// Broadcasts to [batch, heads, queries, keys]. Floats are added; where a bool is false, the score is
  /// hidden.
  Tensor mask;
  double hidden_score = -std::numeric_limits<double>::infinity();
  bool causal = false;
  Index first_position = 0;  ///< Of the first query, among the keys.
  double dropout = 0;
  bool gives_weights = false;
  bool zeroes_hidden = false;  ///< Also in a row whose scores are all hidden.
};

struct Attended {
  Tensor output;
  Tensor weights;  ///< After the softmax, if they are asked for.
};

/// The query and the output are [batch, positions, heads, depth], the key and the value [batch, heads,
/// positions, depth].
Attended attend(Tensor query, Tensor key, Tensor value, const Attending& how);

/// Between those two orders.
inline Tensor heads_first(Tensor x) { return transpose(x, {0, 2, 1, 3}); }

}  // namespace tilesim::frontends
