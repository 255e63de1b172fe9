#pragma once

#include <cstdint>
#include <vector>

#include "memory/host_tensor.hpp"

namespace tilesim::tiles {

/// Which copy of a program is running, and how far it has come.
struct RunPosition {
  int chip = 0;
  int replica = 0;
  int stage = 0;
  std::uint64_t seed = 0;
  Index step = 0;                   ///< How many times the program has run before.
  std::vector<Index> counters;      ///< Of the loops that it is in, outermost first.
  std::uint32_t drawing_loops = 0;  ///< Bit d is set if each turn of the loop at depth d draws anew.
  int shards = 1;                   ///< So many `replica`s in a row share one of the model's replicas.
  Index leg_turn = 0;               ///< Of the link engine.
  Index weight = 1;  ///< This turn stands for so many: itself, and those that all chips skipped.

  /// Of the loop at that depth; a negative depth names no loop of the program.
  Index counter(int depth) const { return depth < 0 ? leg_turn : counters.at(depth); }
};

/// The other end of HostWrite and HostRead steps. It is asked only when values are on.
class Host {
 public:
  virtual ~Host() = default;
  virtual memory::HostTensor provide(int stream, const RunPosition& position) = 0;
  virtual void receive(int stream, const RunPosition& position, memory::HostTensor tensor) = 0;
};

}  // namespace tilesim::tiles
