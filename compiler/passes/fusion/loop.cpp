#include "compiler/passes/fusion/loop.hpp"

#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/elementwise/patterns.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

// What one loop may hold. Assumed: more would not stay in a vector unit's registers.
constexpr std::size_t kMostLoopStreams = 10;
constexpr Index kMostLoopOperations = 48;

}  // namespace

std::optional<VectorLoop> VectorLoop::of(const Node& node) {
  if (const FusedReduction* reduction = fused_reduction(*node.op))
    return VectorLoop{node.op->name(), node.inputs, reduction->terms, node.outputs, reduction};
  const MapResults* results = map_results(*node.op);
  if (results == nullptr || node.op->has_side_effects()) return std::nullopt;
  return VectorLoop{node.op->name(), node.inputs, formulas_of(*results), node.outputs};
}

Expr VectorLoop::read(Tensor tensor) {
  if (const std::optional<double> number = scalar_constant(tensor)) return *number;
  const auto position = std::ranges::find(inputs, tensor.id) - inputs.begin();
  if (position == std::ssize(inputs)) inputs.push_back(tensor.id);
  return Expr::operand(static_cast<int>(position));
}

bool VectorLoop::is_small() const {
  return inputs.size() + outputs.size() <= kMostLoopStreams &&
         Formulas(formulas).operations() <= kMostLoopOperations;
}

OpPtr VectorLoop::op(const Graph& graph) const {
  if (reduction != nullptr)
    return reduction_op(name, {reduction->reduction, reduction->axes, formulas, reduction->results});
  MapResults results;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    results.push_back({formulas[i], graph.info(outputs[i]).type.dtype});
  return map_op(name, std::move(results));
}

std::optional<Expr> as_stored(const Expr& formula, const Types& inputs, DType dtype) {
  const auto all_are = [&](DType type) {
    return std::ranges::count(inputs, type, &TensorType::dtype) == std::ssize(inputs);
  };
  const bool is_cast = formula.node().fn == Fn::Operand && !all_are(dtype);
  switch (dtype) {
    case DType::Float32: return formula;
    case DType::Float16: return is_cast ? call(Fn::ToFloat16, formula) : formula;
    case DType::BFloat16: return is_cast ? call(Fn::ToBFloat16, formula) : formula;
    case DType::Bool: return gives_bool(formula.node().fn) ? formula : call(Fn::NotEqual, formula, 0);
    default:
      return is_narrow(dtype) && !is_float(dtype) ? std::optional(as_integer(formula, dtype)) : std::nullopt;
  }
}

Tensor carry_through(const Node& view, Tensor operand) {
  if (scalar_constant(operand)) return operand;
  const Dims& from = operand.graph->info(view.inputs[0]).type.shape;
  if (const Dims* order = transpose_order(*view.op))
    return transpose(reshape(operand, Dims::filled(from.size() - operand.rank(), 1).joined(operand.shape())),
                     *order);
  const std::optional<memory::View> seen = memory::View::dense(operand.shape())
                                               .broadcast(from)
                                               .reshaped(operand.graph->info(view.outputs[0]).type.shape);
  if (!seen) return {};
  Dims shape = seen->shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (seen->strides[axis] == 0) shape[axis] = 1;
  }
  return reshape(operand, shape);
}

}  // namespace tilesim::compiler
