#pragma once

#include "compiler/cost/probe.hpp"

namespace tilesim::compiler {

/// A loop of strips, as far as its time depends on it.
struct LoopProfile {
  /// One of the strips' passages.
  struct Stream {
    int operand = -1;
    Dims axes;  ///< Those along which it needs a new buffer.
    double load_cycles = 0;
    double store_cycles = 0;
    double copy_cycles = 0;  ///< Of the tiles, once, for what they fetch from each other.
    Bytes bytes = 0;
  };
  Dims counts;
  Dims reductions;    ///< Which axes are.
  double active = 1;  ///< The share of the strips that a mask leaves.
  double work = 0;    ///< Over all turns.
  Bytes bytes = 0;    ///< Of sums and temporaries.
  std::vector<Stream> streams;
};

/// `order` has the axes that are cut, slowest first.
GroupCost time_loop(const LoopProfile& loop, const Dims& order, Buffering buffering,
                    const tiles::Target& target);

}  // namespace tilesim::compiler
