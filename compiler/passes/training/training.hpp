#pragma once

#include "compiler/executable.hpp"

// The passes that turn a forward graph into a training step, in the order in which they run. Each appends its
// nodes, so until order_step() the graph is a forward, a backward and an update section.
namespace tilesim::compiler {

struct Gradient {
  TensorId of = -1;     ///< A weight, an input, or whatever else --grad names.
  TensorId value = -1;  ///< Multiplied by the loss scale.
  Origin origin;        ///< For nodes that work on the value: the layer and stage of its tensor, and a phase.
  bool of_weight = false;
  TensorId running_sum = -1;  ///< Over the micro-batches, if there are several.
  Divided divided;
  bool is_mean = false;  ///< Over the replicas, already.
};

/// In the order in which they become final.
using Gradients = std::vector<Gradient>;

/// The request's loss, or else the model's. Empty if nothing is differentiated.
std::string loss_of(const Model& model, const Request& request);

/// Differentiates for what the request names, and for everything trainable if the model trains or the request
/// names nothing.
Gradients add_backward_pass(Model& model, const Request& request);

/// Replaces each weight's gradient by its sum over the micro-batches, which grows in place.
void sum_micro_batches(Model& model, Gradients& gradients);

/// Replaces those sums, or what was made of them, by means. Its Update nodes also clear the sums.
void average_micro_batches(Model& model, Gradients& gradients);

/// Sends the gradients that the request names to the host, and keeps those that no update reads.
void send_gradients(Model& model, const Request& request, const Gradients& gradients,
                    std::vector<SentTensor>& sent);

/// Does nothing unless the model trains.
void add_updates(Model& model, const tiles::Target& target, const Gradients& gradients);

/// With plan.recompute, has the backward pass compute again what lies within a block, rather than keep it.
/// Runs right after add_backward_pass().
void recompute_activations(Model& model);

/// Moves each update and each accumulation to the first place where its inputs are ready and nothing still
/// reads what it overwrites, so that gradients do not pile up. No later pass may move a reader of a weight.
/// With several micro-batches, everything but the updates goes in one loop. Runs after attach_host().
/// What waits for a collective in the background stays at the end.
void order_step(Model& model, const tiles::Target& target);

}  // namespace tilesim::compiler
