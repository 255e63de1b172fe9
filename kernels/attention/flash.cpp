// One block of attention. Its values are [groups, rows, columns]: a group is one key head of one sequence,
// and the heads that share that key make rows of one product, so that the key is read once for all of them.
#include "kernels/attention/attention_op.hpp"
#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/positions.hpp"
#include "kernels/product/chain.hpp"
#include "kernels/softmax/running.hpp"

namespace tilesim::kernels {
namespace {

Value swap_rows_and_columns(const Value& value) { return value.transposed({0, 2, 1}); }

class FlashBlock {
 public:
  FlashBlock(const AttentionOp& op, const Lowering& lowering)
      : op_(op),
        scoring_(op.scoring()),
        lowering_(lowering),
        builder_(lowering.builder),
        chain_(lowering),
        scores_(AttentionOp::scores_shape(types_of(lowering.inputs))),
        dtype_(lowering.inputs[0].dtype()),
        keys_are_rows_(op.pass() == AttentionPass::KeyGradient),
        query_(input(0)),
        key_(input(1)) {}

  Values lower() {
    Values results = op_.pass() == AttentionPass::Forward ? forward() : backward();
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = builder_.reshape(results[i], lowering_.outputs[i].shape);
    return results;
  }

 private:
  Value input(std::size_t position) {
    const Value& value = lowering_.inputs[position];
    const Dims& shape = value.shape();
    return builder_.reshape(value,
                            {shape[0] * shape[1], shape.sub(2, shape.size() - 1).product(), shape.back()});
  }

  /// Of the `count` sums that the block before handed on.
  Value earlier(std::size_t position, std::size_t count) {
    return input(lowering_.inputs.size() - count + position);
  }

  /// From [groups, queries, keys] to the way in which this pass holds its scores, or back.
  Value oriented(const Value& value) const { return keys_are_rows_ ? swap_rows_and_columns(value) : value; }

  /// What is the same for all the groups, or for all the rows, is not repeated.
  Value mask() {
    Value mask = lowering_.inputs[3];
    Dims merged;
    for (const int axis : {kSequences, kQueries}) {
      const Dims& shape = mask.shape();
      if (shape[axis] * shape[axis + 1] > 1)
        mask = mask.broadcast(shape.with(axis, scores_[axis]).with(axis + 1, scores_[axis + 1]));
      merged.push_back(mask.shape()[axis] * mask.shape()[axis + 1]);
    }
    return oriented(builder_.reshape(mask, merged.joined({mask.shape()[kKeys]})));
  }

  Expr masked(Expr score, FurtherOperands& operands) {
    if (scoring_.has_mask) score = scoring_.with_mask(score, operands(mask()), lowering_.inputs[3].dtype());
    if (!scoring_.band.hides_any()) return score;
    MapResults formulas;
    for (const Expr& edge : scoring_.band.edges(Expr::operand(0), scores_[kGroup]))
      formulas.push_back({edge});
    const Value keys = oriented(lower_positions(lowering_, scoring_.key_shift, {1, 1, scores_[kKeys]}));
    std::vector<Expr> edges;
    for (const Value& edge : lower_map(builder_, "mask_edges", {keys}, formulas))
      edges.push_back(operands(edge));
    const Value rows = oriented(lower_positions(lowering_, {}, {1, query_.shape()[1], 1}));
    return scoring_.band.applied(score, operands(rows), edges);
  }

  /// A formula of query . key, or of another such pair.
  Value scores(int link, const Value& of_queries, const Value& of_keys, DType dtype, const Expr& formula,
               const FurtherOperands& operands = {}) {
    return chain_.product(link, keys_are_rows_ ? of_keys : of_queries,
                          swap_rows_and_columns(keys_are_rows_ ? of_queries : of_keys), dtype, formula,
                          operands);
  }

  Value dropped(const Value& weights) {
    if (!scoring_.dropout) return weights;
    const Value upright = oriented(weights);
    const Values inputs{builder_.reshape(upright, scores_)};
    const Value kept = scoring_.dropout->lower({builder_, lowering_.options, inputs, types_of(inputs)})[0];
    return oriented(builder_.reshape(kept, upright.shape()));
  }

  Values map_scores(const Value& first, const FurtherOperands& operands, const MapResults& results) {
    Values inputs = operands.values();
    inputs.insert(inputs.begin(), first);
    return lower_map(builder_, op_.name(), inputs, results);
  }

  Values forward() {
    constexpr std::size_t kSums = 3;
    FurtherOperands masks;
    const Expr score = masked(scoring_.unmasked(Expr::operand(0)), masks);
    Values sums;
    for (std::size_t sum = 0; op_.continues() && sum < kSums; ++sum) sums.push_back(earlier(sum, kSums));
    RunningSoftmax softmax =
        lower_running_softmax(builder_, scores(0, query_, key_, chain_.partials(0), score, masks), dtype_,
                              sums.empty() ? sums : Values{sums[1], sums[2]}, op_.finishes());
    softmax.weights = dropped(softmax.weights);
    const Value result = chain_.weighted_sum(1, softmax, input(2), sums.empty() ? nullptr : sums.data());
    return op_.finishes() ? Values{result, softmax.log_sum}
                          : Values{result, softmax.statistics[0], softmax.statistics[1]};
  }

  /// The weights, and the same times the slope of the soft cap.
  Values weights_again(const Value& log_sum) {
    const Expr first = Expr::operand(0);
    const bool capped = scoring_.soft_cap != 0;
    FurtherOperands operands;
    const Expr score = masked(capped ? first : scoring_.unmasked(first), operands);
    const Expr weight = call(Fn::Exp, score - operands(oriented(log_sum)));
    if (!capped) return Values(2, scores(0, query_, key_, dtype_, weight, operands));
    const Expr slope = 1 - first * first * (1 / (scoring_.soft_cap * scoring_.soft_cap));
    return map_scores(scores(0, query_, key_, chain_.partials(0), scoring_.unmasked(first)), operands,
                      {{weight, dtype_}, {weight * slope, dtype_}});
  }

  Values backward() {
    const std::size_t first = scoring_.has_mask ? 4 : 3;
    const Value dy = input(first);
    const Values weights = weights_again(input(first + 1));
    FurtherOperands operands;
    const Expr sloped = operands(weights[1]);
    const Expr formula = sloped * (Expr::operand(0) - operands(oriented(input(first + 2))));
    const Value d_scores = scoring_.dropout
                               ? map_scores(dropped(scores(1, dy, input(2), dtype_, Expr::operand(0))),
                                            operands, {{formula, dtype_}})[0]
                               : scores(1, dy, input(2), dtype_, formula, operands);
    const Value first_gradient = summed(0, d_scores, keys_are_rows_ ? query_ : key_, scoring_.scale);
    if (!keys_are_rows_) return {first_gradient};
    return {first_gradient, summed(1, dropped(weights[0]), dy, 1)};
  }

  /// Adds a product to what the blocks before gave for this output.
  Value summed(int output, const Value& x, const Value& w, double last_factor) {
    FurtherOperands operands;
    Expr sum = Expr::operand(0);
    if (op_.continues()) sum = sum + operands(earlier(output, lowering_.outputs.size()));
    return chain_.product(2 + output, x, w, lowering_.outputs[output].dtype,
                          op_.finishes() ? sum * last_factor : sum, operands);
  }

  const AttentionOp& op_;
  const Scoring& scoring_;
  const Lowering& lowering_;
  ProgramBuilder& builder_;
  ChainLowering chain_;
  Dims scores_;
  DType dtype_;
  /// The key's gradient works on transposed scores, so that every product's rows are those of the results.
  bool keys_are_rows_;
  Value query_;
  Value key_;
};

}  // namespace

std::vector<Variant> AttentionOp::variants(const Planning& planning) const {
  const Dims scores = scores_shape(planning.inputs);
  const DType dtype = planning.inputs[0].dtype;
  const TensorType& key = planning.inputs[1];
  const TensorType& value = planning.inputs[2];
  const Index depth = key.shape.back();
  const Index value_depth = value.shape.back();
  Index rows = scores[kQueries] * scores[kGroup];
  Index columns = scores[kKeys];
  if (pass_ == AttentionPass::KeyGradient) std::swap(rows, columns);

  ProductChain chain{scores[kSequences] * scores[kKeyHeads], rows, dtype, {{depth, columns, key.dtype}}};
  chain.score_bytes = bytes_of(dtype, pass_ == AttentionPass::Forward ? 1 : 2);
  if (pass_ == AttentionPass::Forward) {
    chain.links.push_back({columns, value_depth, value.dtype, true});
    chain.score_bytes += bytes_of(planning.options.partials);
    chain.score_slots = running_softmax_slots(planning.target.tiles.vector);
  } else {
    chain.links.push_back({value_depth, columns, dtype});
    chain.links.push_back({columns, depth, dtype, true});
    if (pass_ == AttentionPass::KeyGradient) chain.links.push_back({columns, value_depth, dtype, true});
  }
  return plan_chain(chain, planning);
}

Values AttentionOp::lower(const Lowering& lowering) const { return FlashBlock(*this, lowering).lower(); }

}  // namespace tilesim::kernels
