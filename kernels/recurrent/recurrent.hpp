#pragma once

#include "graph/graph.hpp"

// Recurrent layers over x of [batch, steps, features], with Keras's weights: an LSTM's gates stand in the
// order input, forget, cell, output, and a GRU's in the order update, reset, candidate.
namespace tilesim::kernels {

struct RecurrentOptions {
  /// tanh, sigmoid, relu, linear, hard_sigmoid (x / 6 + 0.5) or hard_sigmoid_keras2 (x / 5 + 0.5).
  std::string activation = "tanh";
  std::string recurrent_activation = "sigmoid";
  bool go_backwards =
      false;                ///< Starts from the last step. The sequence that comes out is still in x's order.
  bool reset_after = true;  ///< Whether a GRU applies its reset gate after the product.
  bool recompute = false;   ///< The backward pass runs the steps again, rather than keep their gates.
};

/// What one direction works with.
struct RecurrentWeights {
  Tensor kernel;            ///< [features, gates x units].
  Tensor recurrent_kernel;  ///< [units, gates x units].
  Tensor
      bias;  ///< [gates x units], or with a GRU's reset_after [2, 3 x units], the input's first. May be none.
  Tensors initial_states;  ///< h, and an LSTM's c, each [batch, units]. One that is missing or none is zero.
};

struct RecurrentResult {
  Tensor sequence;  ///< [batch, steps, units].
  Tensors states;   ///< The final h, and an LSTM's c.
};

enum class CellKind { Lstm, Gru };

/// `lengths` is int32 [batch], or none. Beyond a row's length its state is held, and its sequence is 0.
RecurrentResult recurrent(CellKind kind, Tensor x, const RecurrentWeights& weights,
                          const RecurrentOptions& options = {}, Tensor lengths = {});

/// Both directions. The sequence is [batch, steps, 2 x units], and the forward states come first.
RecurrentResult bidirectional(CellKind kind, Tensor x, const RecurrentWeights& forward,
                              const RecurrentWeights& backward, RecurrentOptions options = {},
                              Tensor lengths = {});

}  // namespace tilesim::kernels
