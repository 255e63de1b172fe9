#include <limits>

#include "kernels/elementwise/alignment.hpp"
#include "kernels/elementwise/formulas.hpp"
#include "kernels/reduce/codelet.hpp"
#include "kernels/reduce/partial.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

class FusedReduce : public Op {
 public:
  FusedReduce(std::string name, FusedReduction fused) : name_(std::move(name)), fused_(std::move(fused)) {}

  const FusedReduction& fused() const { return fused_; }
  std::string name() const override { return name_; }
  void describe(Fingerprint& print) const override { print.add(fused_); }

  Types infer(const Types& inputs) const override {
    const Dims shape = reduced_shape(common_shape(inputs), fused_.axes);
    Types outputs;
    for (const MapResult& result : fused_.results) outputs.push_back({result.dtype, shape});
    return outputs;
  }

  Index flops(const Types& inputs, const Types& /*outputs*/) const override {
    return checked_mul(common_shape(inputs).product(),
                       Formulas(fused_.terms).operations() + std::ssize(fused_.terms));
  }

  std::optional<IterationSpace> space(const Types& inputs) const override {
    IterationSpace space =
        IterationSpace::elementwise(common_shape(inputs), inputs, static_cast<int>(fused_.results.size()));
    for (const Index axis : fused_.axes) {
      space.axes[axis].kind = IterationAxis::Kind::Reduction;
      for (OperandMap& output : space.outputs) output[axis] = {};
    }
    return space;
  }

  OpPtr part(const Types& inputs, const Part& part) const override {
    if (part.finishes && !part.continues) return nullptr;
    return partial_reduction(name_, fused_, common_shape(inputs).picked(fused_.axes).product(), part);
  }

  Values lower(const Lowering& lowering) const override {
    return lower_reduce(lowering.builder, name_, lowering.inputs, fused_);
  }

 private:
  std::string name_;
  FusedReduction fused_;
};

Tensors reduce_nothing(const std::string& name, Graph& graph, const Dims& shape,
                       const FusedReduction& fused) {
  double total = neutral_element(combiner_of(fused.reduction));
  if (fused.reduction == Reduction::Mean) total = std::numeric_limits<double>::quiet_NaN();
  if (fused.reduction == Reduction::Any) total = 0;
  const Tensor totals = fill(graph, {DType::Float32, reduced_shape(shape, fused.axes)}, total);
  return map(name, Tensors(fused.terms.size(), totals), fused.results);
}

}  // namespace

OpPtr reduction_op(const std::string& name, FusedReduction fused) {
  return std::make_shared<FusedReduce>(name, std::move(fused));
}

const FusedReduction* fused_reduction(const Op& op) {
  const auto* found = dynamic_cast<const FusedReduce*>(&op);
  return found != nullptr ? &found->fused() : nullptr;
}

Tensors reduce_fused(const std::string& name, const Tensors& inputs, const FusedReduction& fused) {
  Graph& graph = *inputs.front().graph;
  const Dims shape = common_shape(types_of(inputs));
  if (shape.product() == 0) return reduce_nothing(name, graph, shape, fused);
  return graph.add(std::make_shared<FusedReduce>(name, fused), inputs);
}

}  // namespace tilesim::kernels
