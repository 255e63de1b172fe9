// Element-wise work on a product's result is done as its sums are stored: a bias, a batch norm's scale and
// shift, an activation, a residual.
#include "graph/rule.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/product/product_op.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

// What one epilogue may hold. Assumed: more would not stay in a vector unit's registers.
constexpr std::size_t kMostEpilogueOperands = 6;
constexpr Index kMostEpilogueOperations = 32;

bool is_product(const Op& op) { return dynamic_cast<const ProductOp*>(&op) != nullptr; }

bool is_one_formula(const Op& op) { return map_results(op) != nullptr && map_results(op)->size() == 1; }

/// The tensor that the map reads the product as.
TensorId product_as_read(const Match& match) {
  const std::vector<Node> views = match.views_of("product");
  return views.empty() ? match["product"].id : views.front().outputs[0];
}

/// Whether an operand that broadcasts to the map's shape has one element for each of the product's columns.
bool runs_along_columns(const Match& match, Tensor operand) {
  const Graph& graph = match.graph();
  const Index length = operand.shape().product();
  const Index* along = std::find(operand.shape().begin(), operand.shape().end(), length);
  if (along == operand.shape().end() || length != match["product"].shape().back()) return false;
  // The axis, counted from the end, is followed back through the views.
  Index from_end = operand.shape().end() - along;
  for (const Node& view : match.views_of("product")) {
    const Dims& before = graph.info(view.inputs[0]).type.shape;
    const Dims& after = graph.info(view.outputs[0]).type.shape;
    const int axis = static_cast<int>(after.size() - from_end);
    if (const Dims* order = transpose_order(*view.op)) {
      from_end = before.size() - (*order)[axis];
      continue;
    }
    int same = 0;
    while (same < before.size() &&
           (before[same] != length || before.strides()[same] != after.strides()[axis]))
      ++same;
    if (same == before.size()) return false;
    from_end = before.size() - same;
  }
  return from_end == 1;
}

/// A tensor of the map's shape, indexed as the product is.
Tensor undo_views(const Match& match, Tensor operand) {
  operand = reshape(operand, match.graph().info(product_as_read(match)).type.shape);
  for (const Node& view : match.views_of("product")) {
    const Dims* order = transpose_order(*view.op);
    operand = order != nullptr ? transpose(operand, inverse_permutation(*order))
                               : reshape(operand, match.graph().info(view.inputs[0]).type.shape);
  }
  return operand;
}

Expr epilogue_of(const Node& product) {
  return static_cast<const ProductOp&>(*product.op).epilogue().value_or(Expr::operand(0));
}

/// The product's result as its readers see it.
Expr stored_result(const Node& product, DType dtype) {
  return is_narrow(dtype) ? as_integer(epilogue_of(product), dtype) : epilogue_of(product);
}

/// An epilogue may requantise, and go on from the codes. It does not round to another float type.
bool may_give(DType result, DType product) {
  if (is_narrow(product)) return !is_float(product) && result != DType::Bool && result != DType::Int32;
  return result == product || is_narrow(result) || (product == DType::Int32 && is_float(result));
}

bool fits_in_epilogue(const Match& match) {
  Graph& graph = match.graph();
  const Node product = match.producer(match["product"]);
  const Tensor read = graph.tensor(product_as_read(match));
  const TensorType& result = graph.info(match.root().outputs[0]).type;
  if (result.shape != read.shape() || !may_give(result.dtype, read.dtype()) || read.shape().product() == 0)
    return false;
  const Expr& formula = map_results(*match.root().op)->front().formula;
  if (product.inputs.size() + match.root().inputs.size() - 3 > kMostEpilogueOperands ||
      Formulas({epilogue_of(product)}).operations() + Formulas({formula}).operations() >
          kMostEpilogueOperations) {
    return false;
  }
  return std::ranges::all_of(graph.tensors(match.root().inputs), [&](Tensor operand) {
    const Index elements = operand.shape().product();
    return (is_float(operand.dtype()) || is_narrow(operand.dtype()) || operand == read) &&
           (elements == 1 || elements == read.shape().product() || runs_along_columns(match, operand));
  });
}

Tensors fuse_into_product(const Match& match) {
  Graph& graph = match.graph();
  const Node product = match.producer(match["product"]);
  graph.origin = product.origin;
  Tensors inputs = graph.tensors(product.inputs);
  const auto& op = static_cast<const ProductOp&>(*product.op);
  std::vector<Expr> arguments;
  for (const Tensor operand : graph.tensors(match.root().inputs)) {
    const Index elements = operand.shape().product();
    if (operand.id == product_as_read(match)) {
      arguments.push_back(stored_result(product, operand.dtype()));
    } else if (elements == 1 && operand.info().role == Role::Constant) {
      arguments.emplace_back(operand.info().value->doubles().front());
    } else {
      const bool whole = elements == match["product"].shape().product();
      inputs.push_back(whole ? undo_views(match, operand) : reshape(operand, {elements}));
      arguments.push_back(Expr::operand(static_cast<int>(inputs.size()) - 2 - op.decoding().operands));
    }
  }
  const Expr formula = substitute(map_results(*match.root().op)->front().formula, arguments);
  Tensors result =
      graph.add(op.with_epilogue(formula, graph.info(match.root().outputs[0]).type.dtype), inputs);
  const std::vector<Node> views = match.views_of("product");
  for (auto view = views.rbegin(); view != views.rend(); ++view) result = graph.add(view->op, result);
  return result;
}

DEF_OPT(fuse_into_product, Fuse, kMiddle,
        Pattern(is_one_formula,
                {Pattern(is_product, {}, Pattern::Operands::Unchecked).as("product").behind_views()},
                Pattern::Operands::AnyOne),
        fits_in_epilogue, fuse_into_product);

bool joins_phases(const Op& op) {
  return op.name() == "reshape" || op.name() == "slice" || op.name() == "concat";
}

/// Lists the tensors from the products up to this one. False unless views that keep the channels lead there.
bool list_phases(const Match& match, Tensor tensor, Tensors& inner, int depth = 0) {
  constexpr int kDeepest = 6;
  const Node node = match.producer(tensor);
  if (!node.op || tensor.rank() == 0 || depth > kDeepest) return false;
  inner.push_back(tensor);
  if (is_product(*node.op)) return true;
  return joins_phases(*node.op) && std::ranges::all_of(match.graph().tensors(node.inputs), [&](Tensor input) {
           return input.rank() > 0 && input.shape().back() == tensor.shape().back() &&
                  list_phases(match, input, inner, depth + 1);
         });
}

bool works_on_each_phase(const Match& match) {
  const Tensor joined = match["joined"];
  Tensors inner;
  const auto is_concat = [&](Tensor tensor) { return match.producer(tensor).op->name() == "concat"; };
  const auto suits = [&](Tensor operand) {
    const Index elements = operand.shape().product();
    return operand == joined || elements == 1 ||
           (elements == operand.shape().back() && elements == joined.shape().back());
  };
  return match.graph().info(match.root().outputs[0]).type.shape == joined.shape() &&
         std::ranges::all_of(match.graph().tensors(match.root().inputs), suits) &&
         list_phases(match, joined, inner) && std::ranges::any_of(inner, is_concat) &&
         match.may_absorb(inner);
}

Tensor with_map_on_phases(const Match& match, Tensor tensor) {
  const Node node = match.producer(tensor);
  Graph& graph = match.graph();
  Tensors inputs;
  if (!is_product(*node.op)) {
    for (const Tensor input : graph.tensors(node.inputs)) inputs.push_back(with_map_on_phases(match, input));
    return graph.add(node.op, inputs)[0];
  }
  for (const Tensor operand : graph.tensors(match.root().inputs))
    inputs.push_back(operand == match["joined"] ? tensor
                     : operand.rank() > 1       ? reshape(operand, {-1})
                                                : operand);
  return graph.add(match.root().op, inputs)[0];
}

// A transposed convolution interleaves one product for each phase, and each of them can take its bias.
DEF_OPT(fuse_into_phases, Fuse, kMiddle,
        Pattern(is_one_formula, {Pattern(joins_phases, {}, Pattern::Operands::Unchecked).as("joined")},
                Pattern::Operands::AnyOne),
        works_on_each_phase,
        [](const Match& match) { return Tensors{with_map_on_phases(match, match["joined"])}; });

}  // namespace
}  // namespace tilesim::kernels
