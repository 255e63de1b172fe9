#include "kernels/attention/known_mask.hpp"

#include <cstring>

#include "graph/program_builder.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/formulas.hpp"

namespace tilesim::kernels {
namespace {

/// Keeps the work at each mask bounded.
constexpr int kMostMaskNodes = 96;

/// A view of stored numbers, or without any, of 0, 1, 2 and so on.
struct MaskLeaf {
  std::shared_ptr<const HostTensor> stored;
  memory::View view;

  double at(Index offset) const {
    auto number = static_cast<double>(offset);
    if (stored)
      memory::decode(stored->dtype, stored->bytes.data() + bytes_of(stored->dtype, offset), 1, &number);
    return number;
  }
  Index row_stride() const { return view.shape[view.rank() - 2] == 1 ? 0 : view.strides[view.rank() - 2]; }
  Index column_stride() const { return view.shape.back() == 1 ? 0 : view.strides.back(); }
  double at(Index row, Index column) const {
    return at(view.offset + row * row_stride() + column * column_stride());
  }
};

/// A tensor as one formula over leaves of its shape.
struct MaskFormula {
  Expr formula;
  std::vector<MaskLeaf> leaves;
};

class MaskTracer {
 public:
  explicit MaskTracer(const Match& match) : match_(match), builder_(target_) {}

  std::optional<MaskFormula> trace(Tensor tensor) {
    if (++visited_ > kMostMaskNodes || tensor.shape().product() == 0) return std::nullopt;
    const TensorInfo& info = tensor.info();
    const memory::View whole = memory::View::dense(tensor.shape());
    // ONNX does not tell a stored mask from a weight.
    const bool is_fixed = info.role == Role::Constant ||
                          (info.role == Role::Weight && !match_.job().trains && tensor.shape().product() > 1);
    if (is_fixed && info.value) {
      const MaskLeaf leaf{info.value, whole};
      return tensor.shape().product() == 1 ? MaskFormula{leaf.at(0)} : MaskFormula{Expr::operand(0), {leaf}};
    }
    const Node node = match_.producer(tensor);
    if (!node.op || node.outputs.size() != 1) return std::nullopt;
    const std::string op = node.op->name();
    if (op == "iota") return MaskFormula{Expr::operand(0), {{nullptr, whole}}};
    if (op == "fill") return MaskFormula{lowered(node, {}).fill()};
    if (op == "reshape" || op == "transpose" || op == "broadcast" || op == "slice") return through_view(node);
    return map_results(*node.op) != nullptr ? through_map(node) : std::nullopt;
  }

 private:
  /// These views only re-index a value, and add nothing to the builder.
  Value lowered(const Node& node, const Values& inputs) {
    return node.op->lower({builder_, match_.job().plan, inputs, match_.graph().types(node.outputs)})[0];
  }

  std::optional<MaskFormula> through_view(const Node& node) {
    const Tensor input = match_.graph().tensor(node.inputs[0]);
    std::optional<MaskFormula> traced = trace(input);
    if (!traced) return std::nullopt;
    for (MaskLeaf& leaf : traced->leaves) {
      const Values seen{{input.type(), {{0, leaf.view, Dims::filled(input.rank(), 0)}}}};
      const std::optional<memory::View> view =
          node.op->name() == "reshape" ? leaf.view.reshaped(match_.graph().info(node.outputs[0]).type.shape)
                                       : lowered(node, seen).sole_piece()->view;
      if (!view) return std::nullopt;
      leaf.view = *view;
    }
    return traced;
  }

  std::optional<MaskFormula> through_map(const Node& node) {
    const TensorType& type = match_.graph().info(node.outputs[0]).type;
    std::vector<MaskLeaf> leaves;
    std::vector<Expr> arguments;
    bool rounds = false;
    for (const Tensor input : match_.graph().tensors(node.inputs)) {
      const std::optional<MaskFormula> traced = trace(input);
      if (!traced) return std::nullopt;
      std::vector<Expr> renumbered;
      for (const MaskLeaf& leaf : traced->leaves) {
        renumbered.push_back(Expr::operand(static_cast<int>(leaves.size())));
        leaves.push_back({leaf.stored, leaf.view.broadcast(type.shape)});
      }
      arguments.push_back(substitute(traced->formula, renumbered));
      rounds = rounds || (type.dtype == DType::Int32 && is_float(input.dtype()));
    }
    const Expr formula = substitute(map_results(*node.op)->front().formula, arguments);
    return MaskFormula{rounds ? call(Fn::Trunc, formula) : formula, leaves};
  }

  const Match& match_;
  tiles::Target target_;
  ProgramBuilder builder_;
  int visited_ = 0;
};

/// How a formula depends on the row i and the column j.
struct Dependence {
  /// If it is linear in them, what it gains with each.
  std::optional<std::array<double, 2>> slopes;
  bool on_difference = false;  ///< Only on j - i.

  static Dependence linear(double row, double column) { return {std::array{row, column}, row == -column}; }
  bool is_constant() const { return slopes == std::array<double, 2>{}; }
};

bool same_run(const MaskLeaf& leaf, Index a, Index b, Index count) {
  const Index stride = leaf.column_stride();
  if (leaf.stored && stride == 1) {
    const std::byte* bytes = leaf.stored->bytes.data();
    const DType dtype = leaf.stored->dtype;
    return std::memcmp(bytes + bytes_of(dtype, a), bytes + bytes_of(dtype, b), bytes_of(dtype, count)) == 0;
  }
  for (Index i = 0; i < (stride == 0 ? 1 : count); ++i) {
    if (leaf.at(a + i * stride) != leaf.at(b + i * stride)) return false;
  }
  return true;
}

bool has_equal_matrices(const MaskLeaf& leaf) {
  const memory::View& view = leaf.view;
  const Index rows = leaf.row_stride() == 0 ? 1 : view.shape[view.rank() - 2];
  Dims matrices = view.shape.sub(0, view.rank() - 2);
  for (int axis = 0; axis < matrices.size(); ++axis)
    matrices[axis] = view.strides[axis] == 0 ? 1 : matrices[axis];
  for (Dims index = Dims::filled(matrices.size(), 0); advance(index, matrices);) {
    Index distance = 0;
    for (int axis = 0; axis < index.size(); ++axis) distance += index[axis] * view.strides[axis];
    for (Index row = 0; row < rows; ++row) {
      const Index first = view.offset + row * leaf.row_stride();
      if (!same_run(leaf, first, first + distance, view.shape.back())) return false;
    }
  }
  return true;
}

Dependence dependence_of(const MaskLeaf& leaf) {
  if (!has_equal_matrices(leaf)) return {};
  const Index rows = leaf.view.shape[leaf.view.rank() - 2];
  const Index columns = leaf.view.shape.back();
  const Index down = leaf.row_stride();
  const Index across = leaf.column_stride();
  if (!leaf.stored) return Dependence::linear(static_cast<double>(down), static_cast<double>(across));
  const Index first = leaf.view.offset;
  if (down != 0 && across != 0) {
    for (Index row = 1; row < rows; ++row) {
      if (!same_run(leaf, first + (row - 1) * down, first + row * down + across, columns - 1)) return {};
    }
    return {std::nullopt, true};
  }
  const Index stride = down + across;
  const double slope =
      leaf.at(first + stride) == leaf.at(first) ? 0 : leaf.at(first + stride) - leaf.at(first);
  for (Index i = 2; i < (down != 0 ? rows : columns); ++i) {
    if (leaf.at(first + i * stride) != leaf.at(first) + slope * static_cast<double>(i)) return {};
  }
  return down != 0 ? Dependence::linear(slope, 0) : Dependence::linear(0, slope);
}

Dependence dependence_of(const Expr& formula, std::map<const Expr::Node*, Dependence>& known,
                         const std::vector<MaskLeaf>& leaves) {
  const Expr::Node& node = formula.node();
  if (const auto found = known.find(&node); found != known.end()) return found->second;
  if (node.fn == Fn::Operand)
    return known[&node] = dependence_of(leaves[static_cast<std::size_t>(node.value)]);
  std::vector<Dependence> of;
  for (const Expr& argument : node.arguments) of.push_back(dependence_of(argument, known, leaves));
  Dependence result{std::nullopt, std::ranges::all_of(of, &Dependence::on_difference)};
  if (std::ranges::all_of(of, &Dependence::is_constant)) {
    result = Dependence::linear(0, 0);
  } else if (of.size() == 2 && of[0].slopes && of[1].slopes) {
    const auto sum = [&](double a, double b) {
      return Dependence::linear(a * (*of[0].slopes)[0] + b * (*of[1].slopes)[0],
                                a * (*of[0].slopes)[1] + b * (*of[1].slopes)[1]);
    };
    const std::optional<double> factor = constant_of(node.arguments[1]);
    if (node.fn == Fn::Add || node.fn == Fn::Sub) result = sum(1, node.fn == Fn::Add ? 1 : -1);
    if (node.fn == Fn::Mul && factor) result = sum(*factor, 0);
    if (node.fn >= Fn::Equal && node.fn <= Fn::GreaterEqual) result.on_difference = sum(1, -1).on_difference;
  }
  return known[&node] = result;
}

}  // namespace

std::optional<double> uniform_number(const Match& match, Tensor tensor) {
  const std::optional<MaskFormula> traced = MaskTracer(match).trace(tensor);
  if (!traced || !traced->leaves.empty()) return std::nullopt;
  return Formulas({traced->formula}).evaluate<double>({}, 1)[0][0];
}

std::optional<std::vector<double>> diagonals_of(const Match& match, Tensor tensor, Index queries,
                                                Index keys) {
  std::optional<MaskFormula> traced = MaskTracer(match).trace(tensor);
  if (!traced) return std::nullopt;
  for (MaskLeaf& leaf : traced->leaves)
    leaf.view = leaf.view.broadcast(broadcast_shapes(tensor.shape(), {queries, keys}));
  std::map<const Expr::Node*, Dependence> known;
  if (!dependence_of(traced->formula, known, traced->leaves).on_difference) return std::nullopt;
  std::vector<std::vector<double>> samples;
  for (const MaskLeaf& leaf : traced->leaves) {
    std::vector<double>& sample = samples.emplace_back();
    for (Index diagonal = 1 - queries; diagonal < keys; ++diagonal)
      sample.push_back(leaf.at(std::max<Index>(0, -diagonal), std::max<Index>(0, diagonal)));
  }
  return Formulas({traced->formula}).evaluate(samples, queries + keys - 1)[0];
}

}  // namespace tilesim::kernels
