#pragma once

#include <string>
#include <vector>

#include "base/numbers.hpp"

namespace tilesim::traces {

struct TensorPlacement {
  std::string tensor;
  std::string place;  ///< "tcm", "main", "spilled" (each in turn) or "strips" (never whole).
  std::string layout;
  Bytes bytes = 0;
  std::string reason;
};

/// The copies of one tensor that the compiler inserted for one layer: between memories, or between layouts.
struct Move {
  std::string op;
  std::string tensor;
  int layer = -1;
  Index count = 0;
  Bytes bytes = 0;
  Cycles cycles = 0;  ///< Of the engine that makes them, hidden behind other work or not.
};

struct Rewrite {
  std::string rule;
  std::string origin;  ///< "built-in", or a package's name.
  int layer = -1;
};

/// What the compiler chose, for the user to check.
struct Decisions {
  std::vector<TensorPlacement> placements;
  std::vector<Move> moves;
  std::vector<Rewrite> rewrites;
  std::vector<std::string> obstacles;  ///< Ops that no implementation lets fit.
};

}  // namespace tilesim::traces
