#pragma once

#include <set>

#include "compiler/passes/training/training.hpp"

// The passes that divide one replica's step over several chips. They run on the primitive ops of the forward
// and the backward pass, and leave one chip's part of the step. Sources keep their ids, and take a part's
// type.
namespace tilesim::compiler {

/// Carries out tensor_parallel, context_parallel and expert_parallel. `originals` maps each weight that is a
/// copy to its original.
void shard_step(Executable& executable, Gradients& gradients, const std::set<TensorId>& expert_weights,
                const std::map<TensorId, TensorId>& originals);

/// Carries out shard_weights: each replica keeps a share of each matrix, and gathers the others in each pass.
void shard_weights_over_replicas(Executable& executable, Gradients& gradients);

}  // namespace tilesim::compiler
