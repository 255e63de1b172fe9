#pragma once

#include "sim/runtime/job.hpp"
#include "traces/generation.hpp"

namespace tilesim::sim {

inline constexpr Index kMostGeneratedTokens = Index{1} << 24;

struct GenerateSpec {
  /// Of a model with the parameters `tokens` and `context`. Its one feed, if any, is the prompt.
  JobSpec job;
  Index prompt = 0;  ///< 0 if it is fed.
  Index new_tokens = 1;
  bool every_step = false;  ///< Otherwise a few decode steps are simulated, and the others interpolated.
};

/// Times a prefill and the decode steps after it. With a fed prompt it also finds the greedy tokens.
traces::Generation generate(const GenerateSpec& spec);

}  // namespace tilesim::sim
