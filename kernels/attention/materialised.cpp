// Attention from primitive ops, with scores that are a tensor like any other. They are [sequences, key heads,
// rows, keys], and the heads that share a key make neighbouring rows.
#include "graph/rule.hpp"
#include "kernels/attention/attention.hpp"
#include "kernels/attention/attention_op.hpp"
#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/positions.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

Tensor merge_rows(Tensor x) { return reshape(x, x.shape().erased(kGroup).with(kQueries, -1)); }

/// A band compares a number for each row with one for each key.
Tensor hide_outside(const Scoring& scoring, Tensor scores, Index group) {
  const Band& band = scoring.band;
  Graph& graph = *scores.graph;
  MapResults formulas;
  for (const Expr& edge : band.edges(Expr::operand(0), group)) formulas.push_back({edge, DType::Int32});
  Tensors inputs{scores, reshape(iota(graph, scores.shape()[2]), {-1, 1})};
  std::vector<Expr> edges;
  for (const Tensor edge :
       map("causal_mask", graph.add(counting_from(scoring.key_shift, scores.shape()[3]), {}), formulas)) {
    edges.push_back(Expr::operand(static_cast<int>(inputs.size())));
    inputs.push_back(edge);
  }
  return map("causal_mask", inputs, band.applied(Expr::operand(0), Expr::operand(1), edges));
}

/// The query has been scaled.
Tensor masked_scores(const Scoring& scoring, const Tensors& inputs) {
  const Dims shape = AttentionOp::scores_shape(types_of(inputs));
  Tensor scores = matmul(merge_rows(inputs[0]), inputs[1], false, true);
  if (scoring.soft_cap != 0)
    scores = map("soft_cap", {scores}, Scoring{1, scoring.soft_cap}.unmasked(Expr::operand(0)));
  if (scoring.has_mask) {
    Tensor mask = inputs[3];
    if (mask.shape()[kQueries] * mask.shape()[kGroup] > 1)
      mask = broadcast_to(mask, mask.shape().with(kQueries, shape[kQueries]).with(kGroup, shape[kGroup]));
    scores = map("mask", {scores, merge_rows(mask)},
                 scoring.with_mask(Expr::operand(0), Expr::operand(1), mask.dtype()));
  }
  return scoring.band.hides_any() ? hide_outside(scoring, scores, shape[kGroup]) : scores;
}

Tensor with_dropout(const Scoring& scoring, Tensor weights, const Dims& shape) {
  if (!scoring.dropout) return weights;
  return reshape(weights.graph->add(scoring.dropout, {reshape(weights, shape)})[0], weights.shape());
}

Tensors with_scaled_query(Tensors inputs, double scale) {
  if (scale != 1) inputs[0] = map("multiply", {inputs[0]}, Expr::operand(0) * scale);
  return inputs;
}

/// Each block of queries meets only the keys that it may see.
Tensors materialise(const AttentionOp& op, const Tensors& given, Index block_size) {
  const Tensors inputs = with_scaled_query(given, op.scoring().scale);
  const Types types = types_of(inputs);
  const Dims scores = AttentionOp::scores_shape(types);
  const IterationSpace space = *op.space(types);
  if (block_size == 0) block_size = scores[kQueries];
  const Band band = op.scoring().key_shift.terms.empty() ? op.scoring().band : Band{};
  Tensors blocks;
  for (Index first = 0; first < scores[kQueries]; first += block_size) {
    const Index queries = std::min(block_size, scores[kQueries] - first);
    const Interval keys = band.from(first, 0).keys_seen(queries, scores[kKeys]);
    const Box box{{0, 0, first, 0, keys.begin}, scores.with(kQueries, queries).with(kKeys, keys.extent)};
    Part part{box};
    for (const Index origin : box.origin) part.origin.push_back({origin});
    const OpPtr block = op.part(types, part);
    const Scoring& scoring = static_cast<const AttentionOp&>(*block).scoring();
    Tensors parts;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      parts.push_back(slice(inputs[i], IterationSpace::box_of(space.inputs[i], types[i].shape, box)));
    const Tensor weights = with_dropout(scoring, softmax(masked_scores(scoring, parts)), box.extent);
    blocks.push_back(reshape(matmul(weights, parts[2]), box.extent.with(kKeys, -1)));
  }
  // Only the op's own gradient reads the log-sum-exp.
  return {concat(blocks, kQueries), fill(*inputs[0].graph, op.infer(types)[1], 0)};
}

const AttentionOp& root_attention(const Match& match) {
  return static_cast<const AttentionOp&>(*match.root().op);
}

bool is_materialised(const Match& match) {
  const AttentionForm form = match.job().plan.attention;
  const Dims scores = AttentionOp::scores_shape(match.graph().types(match.root().inputs));
  return (form == AttentionForm::Auto && root_attention(match).scoring().block_size > 0) ||
         !runs_as_flash(form, scores[kQueries], scores[kKeys]);
}

DEF_OPT(materialise_attention, Recognise, kLate,
        Pattern([](const Op& op) { return dynamic_cast<const AttentionOp*>(&op) != nullptr; }, {},
                Pattern::Operands::Unchecked),
        is_materialised, [](const Match& match) {
          const AttentionOp& op = root_attention(match);
          return materialise(op, match.graph().tensors(match.root().inputs), op.scoring().block_size);
        });

}  // namespace

std::optional<Tensors> AttentionOp::generic_form(const Tensors& inputs) const {
  return materialise(*this, inputs, 0);
}

Tensor attention_mask_gradient(const Scoring& scoring, const Tensors& inputs) {
  const Dims shape = AttentionOp::scores_shape(types_of(inputs));
  const Tensor scores = masked_scores(scoring, with_scaled_query(inputs, scoring.scale));
  const Tensor d_weights =
      with_dropout(scoring, matmul(merge_rows(inputs[4]), inputs[2], false, true), shape);
  const Expr weight = call(Fn::Exp, Expr::operand(0) - Expr::operand(1));
  const Tensor d_scores =
      map("attention_gradient", {scores, merge_rows(inputs[5]), d_weights, merge_rows(inputs[6])},
          MapResults{{weight * (Expr::operand(2) - Expr::operand(3)), inputs[3].dtype()}})[0];
  return sum_to_shape(reshape(d_scores, shape), inputs[3].shape());
}

}  // namespace tilesim::kernels
