#include "exchange/port_load.hpp"

#include <cmath>

namespace tilesim::exchange {

ExchangeTime exchange_time(const FabricSpec& fabric, const PortLoad& load) {
  if (load.tiles == 0) return {0, whole_cycles(load.busiest_port_cycles)};
  const double hops = std::sqrt(static_cast<double>(load.tiles));
  return {fabric.sync_latency + whole_cycles(fabric.sync_per_hop * hops),
          fabric.latency + whole_cycles(fabric.latency_per_hop * hops + load.busiest_port_cycles)};
}

double bytes_per_cycle(const FabricSpec& fabric, const memory::Grid& destination) {
  const std::vector<int>& copies = destination.copies();
  const bool one_cell_for_all = std::ssize(copies) == destination.span() - copies.front();
  bool paired = fabric.paired_receive && copies.size() > 1 && (copies.size() % 2 == 0 || one_cell_for_all);
  for (std::size_t copy = 1; paired && copy < copies.size(); copy += 2)
    paired = copies[copy] == copies[copy - 1] + 1;
  return fabric.bytes_per_cycle * (paired ? 2 : 1);
}

}  // namespace tilesim::exchange
