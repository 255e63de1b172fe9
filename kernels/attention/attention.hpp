#pragma once

#include <limits>

#include "graph/graph.hpp"
#include "kernels/attention/band.hpp"

namespace tilesim::kernels {

/// What happens to query . key before the softmax, in this order.
struct AttentionOptions {
  std::optional<double> scale;  ///< Default: 1 / sqrt(depth).
  double soft_cap = 0;          ///< If not 0, a score becomes soft_cap x tanh(score / soft_cap).
  /// Broadcasts to [batch, heads, queries, keys]. Floats are added; where a bool is false, the score is
  /// hidden.
  Tensor mask;
  double hidden_score = -std::numeric_limits<double>::infinity();  ///< What such a bool leaves of a score.
  Band band;
  double dropout = 0;    ///< Of the attention weights.
  Index block_size = 0;  ///< If not 0, the scores of so many queries are materialised at a time.
};

/// softmax(scores) . value for each head. The query and the result are [batch, positions, heads, depth], the
/// key and the value [batch, heads, positions, depth]. If those have fewer heads, each serves a run of the
/// query's.
Tensor dot_product_attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options = {});

/// Whether attention of these sizes runs in blocks with a running softmax. It does not depend on the machine,
/// so that a larger one is never given a slower form.
bool runs_as_flash(AttentionForm form, Index queries, Index keys);

}  // namespace tilesim::kernels
