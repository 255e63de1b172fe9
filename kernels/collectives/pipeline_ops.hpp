#pragma once

#include "graph/op.hpp"

// What a pipeline's stage has beyond the model's own ops.
namespace tilesim::kernels {

/// Transfers between two stages keep their order within a channel.
enum class Channel { Activations = 1, Gradients, Updates };

/// For a chip that has several stages: a channel of that kind for what one of them sends.
inline Channel from_stage(Channel kind, int stage) {
  return static_cast<Channel>(static_cast<int>(kind) + 4 * stage);
}

/// Starts sending its inputs to the same replica's chip of another stage.
OpPtr send_to_stage(int stage, Channel channel);
/// Waits until the last send on the channel has landed.
OpPtr await_sends(Channel channel);
/// Waits for tensors of these types, which are its outputs.
OpPtr receive_from_stage(int stage, Channel channel, Types types);

/// The nodes up to the next stagger run in `count` turns of the micro-batch loop, from turn `delay` on.
OpPtr stagger(Index delay, Index count);

/// State with a slot for each of `depth` micro-batches' x.
Tensor stash_ring(Tensor x, Index depth);
/// Keeps this micro-batch's x in the ring, and returns the ring.
Tensor stash(Tensor ring, Tensor x);
/// This micro-batch's slot of the ring.
Tensor unstash(Tensor ring, const Dims& shape);

}  // namespace tilesim::kernels
