#pragma once

#include "base/numbers.hpp"

namespace tilesim::memory {

/// One tile's tightly coupled memory.
struct TcmSpec {
  Bytes size = 0;
  Bytes alignment = 8;
  Bytes reserved = 0;      ///< Taken by the system before the program gets any.
  bool persistent = true;  ///< Whether weights may stay in it from one step to the next.
};

/// One chip's main memory. A size of 0 means that there is none.
struct MainMemorySpec {
  Bytes size = 0;
  double bandwidth = 0;  ///< Bytes per second, shared by all requesters.
  Cycles latency = 0;
  double efficiency = 1;  ///< The share of that bandwidth that refresh and changes of row leave.

  double achieved_bandwidth() const { return bandwidth * efficiency; }
};

struct DmaSpec {
  Cycles setup = 0;  ///< From the start of a transfer to its first request.
  Bytes burst = 0;   ///< The least that one contiguous run costs at the main memory.
};

}  // namespace tilesim::memory
