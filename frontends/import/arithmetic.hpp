#pragma once

#include "frontends/import/node_call.hpp"
#include "kernels/reduce/reduce.hpp"

// Element-wise ops, reductions and products as the frameworks share them.
namespace tilesim::frontends {

using kernels::Reduction;

/// Calls `build` on the inputs. If one of them lies with its channels last, all are passed that way.
Tensor in_stored_order(NodeCall& call, const Tensors& inputs,
                       const std::function<Tensor(const Tensors&)>& build);

Tensor elementwise(NodeCall& call, Fn fn, const Tensors& inputs);
/// One codelet, named after the node's op.
Tensor elementwise(NodeCall& call, const Tensors& inputs, const Expr& formula);
/// A cast. Integers that a narrow type does not hold wrap around.
Tensor converted(NodeCall& call, Tensor x, DType dtype);
Tensor activation(NodeCall& call, Tensor x, const std::string& name);
/// x where it is positive, else `otherwise`.
Expr where_positive(const Expr& x, const Expr& otherwise);

/// The rule of an op that is one function of its inputs.
template <Fn fn>
Tensor function_of_inputs(NodeCall& call) {
  return elementwise(call, fn, call.inputs());
}

/// The functions that ONNX and TensorFlow give the same names.
void add_common_functions(Dialect& ops);

/// The rule of an op that joins any number of inputs, two at a time.
Tensor combine_inputs(NodeCall& call, Fn fn);

/// Also of an empty tensor.
Tensor reduction(NodeCall& call, Reduction kind, Tensor x, const Dims& axes, bool keep_dims);

/// NumPy's matmul, which takes vectors too.
Tensor numpy_matmul(Tensor a, Tensor b);
/// Of one or two operands, each without a repeated letter.
Tensor einsum(const std::string& equation, const Tensors& operands);

/// start, start + step, ... up to `limit`, from three known inputs. The type of the division decides
/// whether 0 to 1 in steps of 0.01 has 100 elements or 101.
Tensor range_of_inputs(NodeCall& call, bool divides_in_float32);

/// One value in every element of `shape`.
Tensor filled(NodeCall& call, int value_input, const Dims& shape);

}  // namespace tilesim::frontends
