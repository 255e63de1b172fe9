#include "kernels/attention/attention_op.hpp"

#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

OperandMap along_queries() { return {{kSequences}, {kKeyHeads}, {kQueries}, {kGroup}, {}}; }
OperandMap along_keys() { return {{kSequences}, {kKeyHeads}, {kKeys}, {}}; }

}  // namespace

Expr Scoring::unmasked(const Expr& product) const {
  return soft_cap == 0 ? product * scale : call(Fn::Tanh, product * (scale / soft_cap)) * soft_cap;
}

Expr Scoring::with_mask(const Expr& score, const Expr& mask, DType mask_type) const {
  return mask_type == DType::Bool ? select(mask, score, hidden_score) : score + mask;
}

std::string AttentionOp::name() const {
  constexpr std::array kNames{"attention", "attention_query_gradient", "attention_key_gradient"};
  return kNames[static_cast<std::size_t>(pass_)];
}

void AttentionOp::describe(Fingerprint& print) const {
  print.add(scoring_.scale, scoring_.soft_cap, scoring_.has_mask, scoring_.hidden_score,
            scoring_.band.earliest, scoring_.band.latest, scoring_.key_shift, scoring_.block_size, continues_,
            finishes_, varies());
  if (scoring_.dropout) scoring_.dropout->describe(print);
}

Types AttentionOp::infer(const Types& inputs) const {
  const TensorType& query = inputs[0];
  for (const TensorType& other : {inputs[1], inputs[2]}) {
    // A narrow cache is widened as it is loaded.
    if (!is_float(query.dtype) || (other.dtype != query.dtype && !is_narrow(other.dtype)))
      refuse("attention takes floats of one type, and got {} and {}", to_string(query), to_string(other));
  }
  const DType dtype = finishes_ ? query.dtype : DType::Float32;
  if (pass_ == AttentionPass::QueryGradient) return {{dtype, query.shape}};
  if (pass_ == AttentionPass::KeyGradient) return {{dtype, inputs[1].shape}, {dtype, inputs[2].shape}};
  Types outputs(finishes_ ? 2 : 3, {DType::Float32, query.shape.with(kKeys, 1)});
  outputs[0] = {dtype, query.shape.with(kKeys, inputs[2].shape.back())};
  return outputs;
}

Index AttentionOp::flops(const Types& inputs, const Types& /*outputs*/) const {
  // As a softmax and its gradient count. Neither hidden scores nor those computed again are useful work.
  constexpr std::array<Index, 3> kSoftmaxFlops{5, 4, 0};
  const Dims scores = scores_shape(inputs);
  const Band band = scoring_.key_shift.terms.empty() ? scoring_.band : Band{};
  const Index visible = checked_mul(scores[kSequences] * scores[kKeyHeads] * scores[kGroup],
                                    band.visible_pairs(scores[kQueries], scores[kKeys]));
  return checked_mul(visible, 2 * (inputs[1].shape.back() + inputs[2].shape.back()) +
                                  kSoftmaxFlops[static_cast<std::size_t>(pass_)]);
}

Tensors AttentionOp::gradient(const Backward& backward) const {
  Graph& graph = *backward.inputs[0].graph;
  const Tensor dy = backward.output_gradients[0];
  const Tensor along_result =
      reduce_fused("attention_gradient", {dy, backward.outputs[0]},
                   {Reduction::Sum, {kKeys}, {Expr::operand(0) * Expr::operand(1)}, {{Expr::operand(0)}}})[0];
  Tensors inputs = backward.inputs;
  inputs.insert(inputs.end(), {dy, backward.outputs[1], along_result});
  Tensors gradients(backward.inputs.size());
  if (backward.wanted[0]) gradients[0] = emit<AttentionOp>(inputs, scoring_, AttentionPass::QueryGradient);
  if (backward.wanted[1] || backward.wanted[2]) {
    std::ranges::copy(graph.add(std::make_shared<AttentionOp>(scoring_, AttentionPass::KeyGradient), inputs),
                      gradients.begin() + 1);
  }
  if (scoring_.has_mask && backward.wanted[3]) gradients[3] = attention_mask_gradient(scoring_, inputs);
  return gradients;
}

Coverage AttentionOp::coverage(const Box& box) const {
  if (!scoring_.key_shift.terms.empty()) return Coverage::Some;
  return scoring_.band.from(box.origin[kQueries], box.origin[kKeys])
      .coverage(box.extent[kQueries], box.extent[kKeys]);
}

std::optional<IterationSpace> AttentionOp::space(const Types& inputs) const {
  const Dims scores = scores_shape(inputs);
  const bool over_queries = pass_ == AttentionPass::KeyGradient;
  IterationSpace space;
  for (int axis = 0; axis < scores.size(); ++axis) {
    const bool sums = over_queries ? axis == kQueries || axis == kGroup : axis == kKeys;
    space.axes.push_back(
        {scores[axis], sums ? IterationAxis::Kind::Reduction : IterationAxis::Kind::Parallel});
  }
  const OperandMap result = over_queries ? along_keys() : along_queries();
  space.inputs = {along_queries(), along_keys(), along_keys()};
  if (scoring_.has_mask) space.inputs.push_back(IterationSpace::elementwise(scores, {inputs[3]}).inputs[0]);
  if (pass_ != AttentionPass::Forward) space.inputs.insert(space.inputs.end(), 3, along_queries());
  space.inputs.resize(inputs.size(), result);
  space.outputs.assign(infer(inputs).size(), result);
  if (scoring_.band.hides_any()) space.coverage = [op = *this](const Box& box) { return op.coverage(box); };
  space.has_large_temporaries = true;
  space.sums_plainly = over_queries && !continues_;
  return space;
}

OpPtr AttentionOp::part(const Types& inputs, const Part& part) const {
  const auto block = std::make_shared<AttentionOp>(*this);
  block->continues_ = continues_ || part.continues;
  block->finishes_ = finishes_ && part.finishes;
  Scoring& scoring = block->scoring_;
  scoring.key_shift = scoring_.key_shift + part.origin[kKeys] + part.origin[kQueries] * -1;
  if (scoring.key_shift.terms.empty()) {
    scoring.band = scoring.band.from(0, std::exchange(scoring.key_shift.fixed, 0))
                       .within(part.box.extent[kQueries], part.box.extent[kKeys]);
  } else if (part.coverage == Coverage::All && coverage(part.box) == Coverage::All) {
    scoring.band = {};
  }
  if (!scoring.band.hides_any()) scoring.key_shift = {};
  if (scoring.dropout)
    scoring.dropout =
        scoring.dropout->part({{inputs[0].dtype, scores_shape(inputs)}}, {part.box, part.origin});
  return block;
}

}  // namespace tilesim::kernels
