#pragma once

#include "base/numbers.hpp"

namespace tilesim::exchange {

/// The on-chip network. Every tile has one send port and one receive port, and multicast is free to the
/// sender.
struct FabricSpec {
  double bytes_per_cycle = 4;
  /// Whether two neighbouring tiles that want the same data get it at twice the rate.
  bool paired_receive = false;
  Cycles latency = 0;              ///< From a send port to a neighbour's receive port.
  double latency_per_hop = 0;      ///< Added per step of distance; n tiles are sqrt(n) steps across.
  Cycles sync_latency = 0;         ///< A barrier among neighbouring tiles.
  double sync_per_hop = 0;         ///< Added per step of distance across the tiles that meet at the barrier.
  double cycles_per_fragment = 0;  ///< The least that a receiver spends on one contiguous run.
};

}  // namespace tilesim::exchange
