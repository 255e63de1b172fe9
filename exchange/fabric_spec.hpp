#pragma once

#include <memory>
#include <vector>

#include "memory/specs.hpp"

namespace tilesim::exchange {

using memory::Place;

class Mesh;

enum class FabricTopology : std::uint8_t { Crossbar, Mesh, Torus };

/// The on-chip network. Every tile has one send port and one receive port on each network, and multicast is
/// free to the sender.
struct FabricSpec {
  double bytes_per_cycle = 4;  ///< Of one port.
  /// Whether two neighbouring tiles of a crossbar that want the same data get it at twice the rate.
  bool paired_receive = false;
  Cycles latency = 0;              ///< From a send port to a neighbour's receive port.
  double latency_per_hop = 0;      ///< On a crossbar, n tiles are sqrt(n) hops across.
  Cycles sync_latency = 0;         ///< A barrier among neighbouring tiles.
  double sync_per_hop = 0;         ///< Added per step of distance across the tiles that meet at the barrier.
  double cycles_per_fragment = 0;  ///< The least that a receiver spends on one contiguous run.

  FabricTopology topology = FabricTopology::Crossbar;
  std::vector<int> shape;          ///< Routers along x and y. Empty: the nearest to a square.
  std::vector<int> spare_columns;  ///< Their routers have no tiles.
  std::vector<int> spare_rows;
  double link_bytes_per_cycle = 0;  ///< 0: as a port.
  int networks = 1;                 ///< Network 0 routes along x first, and network 1 along y.
  bool one_way = false;             ///< On a torus: network 0 only rises, and network 1 only falls.
  double dma_bytes_per_cycle = 0;   ///< The most that one tile's requests to memory move; 0: no limit.
  /// Laid out from the members above when the architecture is read. Null for a crossbar.
  std::shared_ptr<const Mesh> mesh;

  /// Of a tile's ports on all networks.
  double tile_bytes_per_cycle() const { return bytes_per_cycle * networks; }
  double link_width() const { return link_bytes_per_cycle > 0 ? link_bytes_per_cycle : bytes_per_cycle; }
  bool pairs_tiles() const { return paired_receive && topology == FabricTopology::Crossbar; }
};

/// Bytes from one router to another, with no tensor behind them.
struct Flow {
  Place from;
  Place to;
  Bytes bytes = 0;
  int network = 0;
};

}  // namespace tilesim::exchange
