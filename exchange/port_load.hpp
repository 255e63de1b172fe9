#pragma once

#include <functional>
#include <span>

#include "exchange/fabric_spec.hpp"
#include "memory/mapping.hpp"

namespace tilesim::exchange {

struct MeshLoad;

/// Takes one message. An end is a tile's number, or kMemoryEnd.
using MessageVisitor = std::function<void(int from, std::span<const int> to, Bytes bytes)>;
inline constexpr int kMemoryEnd = -1;

/// What one exchange asks of the fabric. Ports and links work side by side, so the busiest decides.
struct PortLoad {
  int tiles = 0;  ///< That send or receive; 0 if every byte stays on its tile.
  double busiest_port_cycles = 0;
  double busiest_link_cycles = 0;
  double copying_cycles = 0;               ///< Of the tile that has most to copy within itself.
  std::shared_ptr<const MeshLoad> routed;  ///< Null on a crossbar, and in an estimate.

  double busiest_cycles() const { return std::max(busiest_port_cycles, busiest_link_cycles); }
  void set_routes(std::shared_ptr<const MeshLoad> load);
};

struct ExchangeTime {
  Cycles sync = 0;
  Cycles transfer = 0;

  Cycles total() const { return sync + transfer; }
};

/// From the first byte's start to its arrival.
double route_latency(const FabricSpec& fabric, const PortLoad& load);

/// With the fabric to itself.
ExchangeTime exchange_time(const FabricSpec& fabric, const PortLoad& load);

/// The rate at which a grid's cells arrive: doubled where neighbouring tiles listen to the same words.
double bytes_per_cycle(const FabricSpec& fabric, const memory::Grid& destination);

}  // namespace tilesim::exchange
