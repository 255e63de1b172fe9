#pragma once

#include "traces/report.hpp"

namespace tilesim::traces {

/// What the chip with most weights and cache holds.
struct GenerationMemory {
  Bytes weights = 0;
  Bytes cache = 0;
  Bytes activations = 0;  ///< The rest of the peak, so buffers and code too.
};

/// A prefill, which gives the first token of each sequence, and a decode step for each later one.
struct Generation {
  struct Step {
    Index context = 0;
    double seconds = 0;
  };

  Index prompt = 0;
  Index new_tokens = 0;
  /// Of the first step that does not fit, or else of the last.
  Report last;
  std::vector<Step> simulated;  ///< By context; the first is the prefill.
  double seconds = 0;
  double flops = 0;
  Estimates estimates;
  Bytes cache_bytes = 0;  ///< At the end, of all sequences.
  GenerationMemory memory;
  std::vector<std::vector<Index>> tokens;  ///< For each sequence, if a prompt was fed.

  double first_token_seconds() const { return simulated.front().seconds; }
  /// The mean of the decode steps; 0 if there are none.
  double seconds_per_token() const;
  /// Of all sequences while they decode or, if they do not, in the prefill.
  double tokens_per_second() const;
  Index all_new_tokens() const { return checked_mul(last.samples, new_tokens); }
};

std::string generation_json(const Generation& generation);
std::string generation_text(const Generation& generation);

}  // namespace tilesim::traces
