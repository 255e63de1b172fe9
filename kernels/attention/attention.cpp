#include "kernels/attention/attention.hpp"

#include <cmath>

#include "kernels/attention/attention_op.hpp"
#include "kernels/dropout/dropout.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// From [batch, heads, queries, keys], where any may be 1 or missing, to the axes of the op's scores.
Tensor grouped_mask(Tensor mask, const Dims& scores) {
  const Dims whole{scores[kSequences], scores[kKeyHeads] * scores[kGroup], scores[kQueries], scores[kKeys]};
  if (mask.rank() > whole.size() || broadcast_shapes(mask.shape(), whole) != whole ||
      mask.dtype() == DType::Int32) {
    refuse("the mask must be floats or bools that broadcast to {}, not {}", to_string(whole),
           to_string(mask.type()));
  }
  const Dims shape = Dims::filled(whole.size() - mask.rank(), 1).joined(mask.shape());
  const Index group = shape[1] == 1 ? 1 : scores[kGroup];
  return transpose(reshape(mask, {shape[0], shape[1] / group, group, shape[2], shape[3]}), {0, 1, 3, 2, 4});
}

OpPtr dropout_of_scores(Graph& graph, const TensorType& scores, double rate) {
  if (rate == 0) return nullptr;
  // Nothing reads this node, so it is not compiled.
  dropout(fill(graph, scores, 0), rate);
  return graph.nodes().back().op;
}

}  // namespace

Tensor dot_product_attention(Tensor query, Tensor key, Tensor value, const AttentionOptions& options) {
  const Dims& shape = query.shape();
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4 || shape.product() == 0 ||
      key.shape().product() == 0 || key.shape().sub(0, 3) != value.shape().sub(0, 3) ||
      shape[0] != key.shape()[0] || shape[3] != key.shape()[3] || shape[2] % key.shape()[1] != 0) {
    refuse("the query {}, the key {} and the value {} do not go together", to_string(shape),
           to_string(key.shape()), to_string(value.shape()));
  }
  const Dims scores{shape[0], key.shape()[1], shape[1], shape[2] / key.shape()[1], key.shape()[2]};
  const Tensor grouped = reshape(query, {shape[0], shape[1], scores[kKeyHeads], scores[kGroup], shape[3]});
  Tensors inputs{transpose(grouped, {0, 2, 1, 3, 4}), key, value};
  if (options.mask) inputs.push_back(grouped_mask(options.mask, scores));
  const Scoring scoring{
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(shape[3]))),
      .soft_cap = options.soft_cap,
      .has_mask = static_cast<bool>(options.mask),
      .hidden_score = options.hidden_score,
      .band = options.band.within(scores[kQueries], scores[kKeys]),
      .dropout = dropout_of_scores(*query.graph, {query.dtype(), scores}, options.dropout),
      .block_size = options.block_size,
  };
  const Tensor attended = emit<AttentionOp>(inputs, scoring, AttentionPass::Forward);
  return reshape(transpose(attended, {0, 2, 1, 3, 4}), shape.with(3, value.shape()[3]));
}

bool runs_as_flash(AttentionForm form, Index queries, Index keys) {
  // Assumed. Up to here a head's scores are about as large as its operands, and flash form would save little
  // memory for its second pass over them in training.
  constexpr Index kMostMaterialised = Index{512} * 512;
  if (form != AttentionForm::Auto) return form == AttentionForm::Flash;
  return queries > 1 && checked_mul(queries, keys) > kMostMaterialised;
}

}  // namespace tilesim::kernels
