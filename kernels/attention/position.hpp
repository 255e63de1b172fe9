#pragma once

#include "graph/graph.hpp"

namespace tilesim::kernels {

/// The int32[1] input of a model that decodes stepwise, with one program for every position.
inline constexpr const char* kPositionInput = "<position>";

/// Where in its sequence a step's first token stands.
struct Position {
  Index earlier = 0;  ///< How many tokens come before it; stepwise, the most that may.
  Tensor moving;      ///< Stepwise, that number as the host sends it.
};

}  // namespace tilesim::kernels
