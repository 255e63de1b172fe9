#pragma once

#include "frontends/import/node_call.hpp"
#include "kernels/recurrent/recurrent.hpp"

// Recurrent layers that have no optimised op.
namespace tilesim::frontends {

/// The next states, of which the first is the output. It is kept, so it must not capture references.
using Step = std::function<Tensors(Tensor input, const Tensors& states, const Tensors& weights)>;

/// Over x of [batch, steps, ...], with lengths and direction as in recurrent().
RecurrentResult run_steps(NodeCall& call, Tensor x, const Tensors& states, const Tensors& weights,
                          const Step& step, bool backwards, Tensor lengths);

/// h = activation(x . kernel + h . recurrent kernel + bias).
RecurrentResult simple_recurrent(NodeCall& call, Tensor x, const RecurrentWeights& weights,
                                 const RecurrentOptions& options, Tensor lengths);

}  // namespace tilesim::frontends
