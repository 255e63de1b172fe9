#pragma once

#include "frontends/huggingface/modules.hpp"
#include "frontends/huggingface/step.hpp"
#include "kernels/attention/position.hpp"

// The parts of a transformer, as far as the family has modules for them.
namespace tilesim::frontends {

struct Embedded {
  Tensor x;  ///< [batch, positions, width]
  Position position;
  Tensor table;  ///< Of the words; none for images.
};

/// Adds the inputs too.
Embedded add_embeddings(Modules& modules, const StepShape& step);

/// These two are the halves of a layer, each with its norms and its residual sum.
Tensor add_attention(Modules& modules, Tensor x, Index layer, const StepShape& step, const PlanOptions& plan,
                     const Position& position);
Tensor add_feed_forward(Modules& modules, Tensor x, Index layer);

/// Adds the final norm, the head and, with `train`, the labels and the loss. Returns the model's outputs.
std::vector<std::string> add_head(Modules& modules, Tensor x, Tensor table, const StepShape& step,
                                  const std::vector<std::string>& fetches);

}  // namespace tilesim::frontends
