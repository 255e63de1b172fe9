// gate x sigmoid(beta x gate) x up, in one pass: an op with a parameter, a cut, a gradient and a rule.
#include <cmath>
#include <stdexcept>
#include <tilesim/op_package.hpp>

using namespace tilesim::package;

namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

template <typename T>
GraphStatus swiglu(T& out, const T& gate, const T& up, double beta) {
  for (Idx i = 0; i < out.size(); ++i) out[i] = gate[i] * sigmoid(beta * gate[i]) * up[i];
  return GraphStatus::Success;
}

template <typename T>
GraphStatus gate_gradient(T& out, const T& gate, const T& scaled_gradient, double beta) {
  for (Idx i = 0; i < out.size(); ++i) {
    const double open = sigmoid(beta * gate[i]);
    out[i] = scaled_gradient[i] * open * (1 + beta * gate[i] * (1 - open));
  }
  return GraphStatus::Success;
}

std::vector<Type> swiglu_shapes(const Call& call) {
  if (call.inputs[0].shape != call.inputs[1].shape) throw std::invalid_argument("the inputs' shapes differ");
  return {call.inputs[0]};
}

/// Assumed: the instructions for one vector, and the cycles to start.
double swiglu_cost(const Work& work) { return 30 + work.vector_cycles(12); }

bool is_supported(const Matched& tensors) {
  const Type& gate = tensors.at("gate");
  return gate.shape == tensors.at("up").shape &&
         (gate.dtype == DType::Float32 || gate.dtype == DType::Float16);
}

}  // namespace

DEF_PACKAGE_OP((swiglu<PlainFloatTensor>), "SwiGlu")
DEF_PACKAGE_OP((swiglu<PlainFloat16Tensor>), "SwiGlu")
DEF_PACKAGE_OP((swiglu<F16CroutonTensor>), "SwiGlu")
DEF_TENSOR_PROPERTIES(Op("SwiGlu", "gate", "up"))
DEF_PACKAGE_PARAM("SwiGlu", "beta", 1)
DEF_PACKAGE_OP_SHAPES("SwiGlu", swiglu_shapes)
DEF_PACKAGE_OP_COST("SwiGlu", swiglu_cost)
DEF_PACKAGE_OP_CUT("SwiGlu", element_wise)
DEF_PACKAGE_OP_GRADIENT("SwiGlu", Op("GateGradient", "in0", Op("multiply", "grad0", "in1")),
                        Op("SwiGlu", "in0", "grad0"))

DEF_PACKAGE_OP_AND_COST_AND_FLAGS((gate_gradient<PlainFloatTensor>), "GateGradient", 16, Flags::RESOURCE_HVX)
DEF_PACKAGE_OP_AND_COST_AND_FLAGS((gate_gradient<PlainFloat16Tensor>), "GateGradient", 16,
                                  Flags::RESOURCE_HVX)
DEF_PACKAGE_OP_AND_COST_AND_FLAGS((gate_gradient<F16CroutonTensor>), "GateGradient", 16, Flags::RESOURCE_HVX)
DEF_TENSOR_PROPERTIES(Op("GateGradient", "gate", "scaled_gradient"))
DEF_PACKAGE_PARAM("GateGradient", "beta", 1)
DEF_PACKAGE_OP_SHAPES("GateGradient", same_as_input)
DEF_PACKAGE_OP_CUT("GateGradient", element_wise)

DEF_PACKAGE_OPTIMIZATION(EARLY, Op("multiply", Op("swish", "gate"), "up"), is_supported,
                         Op("SwiGlu", "gate", "up"))
