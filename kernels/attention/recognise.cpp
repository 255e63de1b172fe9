// Finds softmax(q . k) . v in the forms that frameworks write, where it would run in flash form. The forms
// are too many for patterns, so the rule walks back from the last product.
#include "kernels/attention/attention.hpp"
#include "kernels/attention/known_mask.hpp"
#include "kernels/attention/source_operand.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// BERT's; beside any real score, its weight is 0 in every type.
constexpr double kHighestHiddenScore = -10'000;
constexpr std::size_t kMostScoreNodes = 24;

/// A tensor that is added to the scores, or that chooses between them and one number.
struct FoundMask {
  Tensor tensor;
  Dims scores;  ///< The shape that it broadcasts to.
  bool chooses = false;
  double factor = 1;  ///< Of one that is added. One that chooses keeps the scores where it equals this.
  double hidden_score = 0;
};

struct FoundAttention {
  Tensors inner;
  Dims scores;  ///< The softmax's shape.
  SourceOperand query;
  SourceOperand key;  ///< [..., keys, depth].
  SourceOperand value;
  double scale = 1;
  double soft_cap = 0;
  std::vector<FoundMask> masks;
};

Dims matrix_of(const Dims& shape) { return shape.sub(shape.size() - 2, shape.size()); }

bool is_operand(const Expr& formula, int position) {
  return formula.node().fn == Fn::Operand && formula.node().value == position;
}

class AttentionFinder {
 public:
  explicit AttentionFinder(const Match& match) : match_(match), graph_(match.graph()) {}

  std::optional<FoundAttention> find() {
    const Tensors factors = graph_.tensors(match_.root().inputs);
    if (!find_softmax(factors[0])) return std::nullopt;
    const Index matrices = found_.scores.product() / matrix_of(found_.scores).product();
    if (matrices * matrix_of(factors[1].shape()).product() != factors[1].shape().product())
      return std::nullopt;
    found_.value = source_of(match_, factors[1], {});
    const Node softmax = match_.producer(found_.inner.back());
    if (!find_scores(graph_.tensor(softmax.inputs[0]))) return std::nullopt;
    const DType dtype = factors[1].dtype();
    if (found_.query.base.dtype() != dtype || found_.key.base.dtype() != dtype ||
        !match_.may_absorb(found_.inner))
      return std::nullopt;
    return found_;
  }

 private:
  bool keeps_matrices(const Node& node) const {
    const Dims& from = graph_.info(node.inputs[0]).type.shape;
    const Dims& to = graph_.info(node.outputs[0]).type.shape;
    return node.op->name() == "reshape" && from.size() >= 2 && to.size() >= 2 &&
           matrix_of(from) == matrix_of(to);
  }

  bool find_softmax(Tensor weights) {
    while (found_.inner.size() < kMostScoreNodes) {
      const Node node = match_.producer(weights);
      if (!node.op || node.inputs.empty()) return false;
      if (node.op->name() == "softmax") {
        found_.inner.push_back(weights);
        found_.scores = weights.shape();
        const Dims matrix = matrix_of(found_.scores);
        return softmax_axis(*node.op) == weights.rank() - 1 &&
               runs_as_flash(match_.job().plan.attention, matrix[0], matrix[1]);
      }
      found_.inner.push_back(weights);
      const Tensors inputs = graph_.tensors(node.inputs);
      const std::optional<Expr> formula = formula_of(match_, node);
      if (keeps_matrices(node) || (formula && is_operand(*formula, 0) && is_float(inputs[0].dtype()))) {
        weights = inputs[0];
        continue;
      }
      if (!formula || formula->node().fn != Fn::Select) return false;
      const std::vector<Expr>& choice = formula->node().arguments;
      const bool zero_if_true = constant_of(choice[1]) == 0;
      const Expr& kept = choice[zero_if_true ? 2 : 1];
      if (!is_operand(choice[0], 0) || constant_of(choice[zero_if_true ? 1 : 2]) != 0 ||
          kept.node().fn != Fn::Operand)
        return false;
      weights = inputs[static_cast<std::size_t>(kept.node().value)];
      const double keeps = zero_if_true ? 0 : 1;
      if (weights.shape() != found_.inner.back().shape() ||
          guard_on(inputs[0], weights) != std::vector{keeps, keeps, keeps, keeps})
        return false;
    }
    return false;
  }

  /// A safe softmax tests for weights that are NaN, or for rows whose scores are all -infinity. Flash form
  /// gives such rows zeros anyway. This is the test's outcome for two other rows of two: with no key hidden,
  /// and with one.
  std::vector<double> guard_on(Tensor outcome, Tensor weights) {
    const Node node = match_.producer(outcome);
    if (!node.op || node.inputs.empty() || found_.inner.size() >= kMostScoreNodes) return {};
    found_.inner.push_back(outcome);
    const Tensor input = graph_.tensor(node.inputs[0]);
    if (node.op->name() == "reshape" || node.op->name() == "broadcast") return guard_on(input, weights);
    if (const PlainReduction* plain = plain_reduction(*node.op)) {
      const std::vector<double> row = guard_on(input, weights);
      const bool any = plain->reduction == Reduction::Any || plain->reduction == Reduction::Max;
      const bool all = plain->reduction == Reduction::All || plain->reduction == Reduction::Min;
      if (row.empty() || plain->axes != Dims{weights.rank() - 1} || !(any || all)) return {};
      const double mixed = any ? std::max(row[2], row[3]) : std::min(row[2], row[3]);
      return {row[0], row[0], mixed, mixed};
    }
    const std::optional<Expr> formula = formula_of(match_, node);
    if (!formula) return {};
    const Formulas compiled({*formula});
    for (int other = 1; other < std::ssize(node.inputs); ++other) {
      if (compiled.reads(other)) return {};
    }
    if (input == weights)
      return formula->node().fn == Fn::IsNan ? std::vector<double>(4) : std::vector<double>{};
    const Node softmax = match_.producer(weights);
    if (softmax.op && softmax.inputs == std::vector{input.id}) {
      const bool tests = formula->node().fn == Fn::Equal && constant_of(formula->node().arguments[1]) ==
                                                                -std::numeric_limits<double>::infinity();
      return tests ? std::vector<double>{0, 0, 0, 1} : std::vector<double>{};
    }
    const std::vector<double> row = guard_on(input, weights);
    return row.empty() ? row : compiled.evaluate<double>({row}, std::ssize(row))[0];
  }

  /// Walks back to query . key, and takes in each step on the way forward again.
  bool find_scores(Tensor scores, bool transposed = false) {
    const Node node = match_.producer(scores);
    if (!node.op || node.inputs.empty() || ++steps_ > 4 * kMostScoreNodes) return false;
    found_.inner.push_back(scores);
    const Tensors inputs = graph_.tensors(node.inputs);
    if (node.op->name() == "matmul") return take_product(inputs, transposed);
    if (keeps_matrices(node)) return find_scores(inputs[0], transposed);
    if (const Dims* order = transpose_order(*node.op))
      return *order == last_two_swapped(scores.rank()) && find_scores(inputs[0], !transposed);
    const std::optional<Expr> formula = formula_of(match_, node);
    for (int along = 0; formula && along < std::ssize(inputs); ++along) {
      const FoundAttention before = found_;
      if (inputs[along].shape() == scores.shape() && is_float(inputs[along].dtype()) &&
          is_float(scores.dtype()) && find_scores(inputs[along], transposed) &&
          take_step(*formula, inputs, along) && (!transposed || found_.masks.empty()))
        return true;
      found_ = before;
    }
    return false;
  }

  bool take_product(const Tensors& factors, bool transposed) {
    if (factors[0].rank() != factors[1].rank()) return false;
    SourceOperand left = source_of(match_, factors[0], found_.value.base.dtype());
    SourceOperand right = source_of(match_, factors[1], found_.value.base.dtype());
    right.transposed = true;
    found_.query = transposed ? right : left;
    found_.key = transposed ? left : right;
    found_.scale = left.factor * right.factor;
    return true;
  }

  /// `formula` of the scores, which are operand `along`.
  bool take_step(const Expr& formula, const Tensors& inputs, int along) {
    if (const std::optional<double> factor = factor_of(formula, along)) {
      if (*factor == 1) return true;
      found_.scale *= *factor;
      found_.soft_cap *= *factor;
      return found_.masks.empty();
    }
    const Fn fn = formula.node().fn;
    const std::vector<Expr>& arguments = formula.node().arguments;
    if (fn == Fn::Tanh && is_operand(arguments[0], along))
      return std::exchange(found_.soft_cap, 1) == 0 && found_.masks.empty();
    const auto add_mask = [&](const Expr& operand, bool chooses, double factor, double hidden_score) {
      if (operand.node().fn != Fn::Operand || is_operand(operand, along)) return false;
      const Tensor mask = inputs[static_cast<std::size_t>(operand.node().value)];
      found_.masks.push_back({mask, inputs[along].shape(), chooses, factor, hidden_score});
      return chooses ? mask.dtype() == DType::Bool : is_float(mask.dtype());
    };
    if ((fn == Fn::Add || fn == Fn::Sub) && is_operand(arguments[0], along))
      return add_mask(arguments[1], false, fn == Fn::Add ? 1 : -1, 0);
    if (fn == Fn::Add && is_operand(arguments[1], along)) return add_mask(arguments[0], false, 1, 0);
    if (fn != Fn::Select) return false;
    const bool keeps_if_true = is_operand(arguments[1], along);
    const double hidden = constant_of(arguments[keeps_if_true ? 2 : 1]).value_or(0);
    return is_operand(arguments[keeps_if_true ? 1 : 2], along) && hidden <= kHighestHiddenScore &&
           add_mask(arguments[0], true, keeps_if_true ? 1 : 0, hidden);
  }

  const Match& match_;
  Graph& graph_;
  FoundAttention found_;
  std::size_t steps_ = 0;
};

/// Narrows the band by a mask that is one too. A row without a key keeps its mask, as it is not hidden from
/// all.
bool join_band(const Match& match, const FoundMask& mask, Band& band) {
  const Index queries = matrix_of(mask.scores)[0];
  const Index keys = mask.scores.back();
  const std::optional<std::vector<double>> diagonals = diagonals_of(match, mask.tensor, queries, keys);
  if (!diagonals) return false;
  const auto shows = [&](double value) { return value == (mask.chooses ? mask.factor : 0); };
  const auto hides = [&](double value) {
    return mask.chooses ? !shows(value) : value * mask.factor <= kHighestHiddenScore;
  };
  const auto first = std::ranges::find_if_not(*diagonals, hides);
  const auto end = std::find_if_not(first, diagonals->end(), shows);
  const Index earliest = std::max(first - diagonals->begin() + 1 - queries, band.earliest.value_or(-queries));
  const Index latest = std::min(end - diagonals->begin() - queries, band.latest.value_or(keys));
  if (!std::all_of(end, diagonals->end(), hides) || earliest > std::min(latest, keys - queries) || latest < 0)
    return false;
  band = {earliest, latest};
  return true;
}

/// As AttentionOptions takes it, for scores of `shape`.
Tensor stored_mask(const FoundMask& found, const Dims& shape, bool additive) {
  const Expr value = Expr::operand(0);
  Tensor mask = found.tensor;
  if (found.chooses && additive) {
    const Expr shows = call(Fn::Equal, value, found.factor);
    mask = map("mask", {mask}, MapResults{{select(shows, 0, found.hidden_score)}})[0];
  } else if (found.factor != 1) {
    mask = map("mask", {mask}, found.chooses ? call(Fn::Not, value) : -value);
  }
  if (found.scores == shape) return mask;
  const Dims own = Dims::filled(found.scores.size() - mask.rank(), 1).joined(mask.shape());
  const Dims matrix = matrix_of(own);
  if (own.product() == matrix.product()) return reshape(mask, matrix);
  return reshape(broadcast_to(mask, found.scores.sub(0, own.size() - 2).joined(matrix)),
                 shape.sub(0, 2).joined(matrix));
}

void add_masks(const Match& match, std::vector<FoundMask> masks, const Dims& shape,
               AttentionOptions& options) {
  std::erase_if(masks, [&](const FoundMask& mask) { return join_band(match, mask, options.band); });
  for (const FoundMask& found : masks) {
    const Tensor mask = stored_mask(found, shape, masks.size() > 1);
    options.hidden_score = found.hidden_score;
    options.mask = !options.mask ? mask
                                 : map("mask", {options.mask, mask},
                                       MapResults{{Expr::operand(0) + Expr::operand(1)}})[0];
  }
}

Tensors replace_by_attention(const Match& match) {
  const FoundAttention found = *AttentionFinder(match).find();
  const Dims matrix = matrix_of(found.scores);
  const Index heads = found.scores.size() > 2 ? found.scores[found.scores.size() - 3] : 1;
  const Dims leading{found.scores.product() / matrix.product() / heads, heads};
  Index group = found.key.repeats(leading);
  if (group != found.value.repeats(leading)) group = 1;
  AttentionOptions options{.scale = found.scale, .soft_cap = found.soft_cap};
  add_masks(match, found.masks, leading.joined(matrix), options);
  const Tensor query = transpose(found.query.by_heads(leading, 1), {0, 2, 1, 3});
  const Tensor key = found.key.by_heads(leading, group);
  const Tensor attended = dot_product_attention(query, key, found.value.by_heads(leading, group), options);
  return {reshape(transpose(attended, {0, 2, 1, 3}), match.graph().info(match.root().outputs[0]).type.shape)};
}

DEF_OPT(
    recognise_attention, Recognise, kEarly, op_named("matmul", {"weights", "value"}),
    [](const Match& match) { return AttentionFinder(match).find().has_value(); }, replace_by_attention);

}  // namespace
}  // namespace tilesim::kernels
