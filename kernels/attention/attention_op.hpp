#pragma once

#include "graph/op.hpp"
#include "kernels/attention/band.hpp"

namespace tilesim::kernels {

/// The axes of attention's scores, which are also those of its iteration space.
enum AttentionAxis : int { kSequences, kKeyHeads, kQueries, kGroup, kKeys };

/// How scores become weights. AttentionOptions explains most members.
struct Scoring {
  double scale = 1;
  double soft_cap = 0;
  bool has_mask = false;
  double hidden_score = 0;
  Band band;
  tiles::LoopIndex key_shift;  ///< Of a block that moves: its first key less its first query.
  OpPtr dropout;               ///< An op on the weights, or null.
  Index block_size = 0;

  /// The score before any mask, from query . key.
  Expr unmasked(const Expr& product) const;
  Expr with_mask(const Expr& score, const Expr& mask, DType mask_type) const;
};

enum class AttentionPass { Forward, QueryGradient, KeyGradient };

/// Attention, or a block of it. Its inputs are:
///
///     the query          [sequences, key heads, queries, group, depth]
///     the key and value  [sequences, key heads, keys, depth]
///     a mask, if any, which broadcasts to the scores
///     in a backward pass: the result's gradient, the log-sum-exp, and each row's gradient . result
///     if it continues: the sums of the block before
///
/// The forward pass gives the result and each row's log-sum-exp, and hands on the weighted values, the
/// maximum and the sum. One backward pass sums the query's gradient over keys, and the other those of the key
/// and the value over queries. Both compute the weights again.
class AttentionOp : public Op {
 public:
  AttentionOp(Scoring scoring, AttentionPass pass) : scoring_(std::move(scoring)), pass_(pass) {}

  const Scoring& scoring() const { return scoring_; }
  AttentionPass pass() const { return pass_; }
  bool continues() const { return continues_; }
  bool finishes() const { return finishes_; }
  static Dims scores_shape(const Types& inputs) { return inputs[0].shape.with(kKeys, inputs[1].shape[2]); }

  std::string name() const override;
  void describe(Fingerprint& print) const override;
  bool varies() const override { return scoring_.dropout != nullptr; }
  Types infer(const Types& inputs) const override;
  Index flops(const Types& inputs, const Types& outputs) const override;
  Tensors gradient(const Backward& backward) const override;
  std::optional<IterationSpace> space(const Types& inputs) const override;
  OpPtr part(const Types& inputs, const Part& part) const override;

  /// In materialised.cpp.
  std::optional<Tensors> generic_form(const Tensors& inputs) const override;
  /// In flash.cpp.
  std::vector<Variant> variants(const Planning& planning) const override;
  Values lower(const Lowering& lowering) const override;

 private:
  Coverage coverage(const Box& box) const;

  Scoring scoring_;
  AttentionPass pass_;
  bool continues_ = false;
  bool finishes_ = true;
};

/// The gradient of an additive mask, which takes all the scores at once. The inputs are a backward pass's.
Tensor attention_mask_gradient(const Scoring& scoring, const Tensors& inputs);

}  // namespace tilesim::kernels
