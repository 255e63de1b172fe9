#pragma once

#include "exchange/fabric_spec.hpp"
#include "memory/mapping.hpp"

namespace tilesim::exchange {

/// What one exchange asks of the fabric. The ports work side by side, so the busiest decides.
struct PortLoad {
  int tiles = 0;  ///< That send or receive; 0 if every byte stays on its tile.
  double busiest_port_cycles = 0;
};

struct ExchangeTime {
  Cycles sync = 0;
  Cycles transfer = 0;

  Cycles total() const { return sync + transfer; }
};

ExchangeTime exchange_time(const FabricSpec& fabric, const PortLoad& load);

/// The rate at which a grid's cells arrive: doubled where neighbouring tiles listen to the same words.
double bytes_per_cycle(const FabricSpec& fabric, const memory::Grid& destination);

}  // namespace tilesim::exchange
