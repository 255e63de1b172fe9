#include "exchange/port_load.hpp"

#include <cmath>

#include "exchange/mesh.hpp"

namespace tilesim::exchange {

void PortLoad::set_routes(std::shared_ptr<const MeshLoad> load) {
  busiest_port_cycles = std::max(busiest_port_cycles, load->end_cycles);
  busiest_link_cycles = load->link_cycles;
  routed = std::move(load);
}

double route_latency(const FabricSpec& fabric, const PortLoad& load) {
  const double hops = load.routed ? load.routed->hops : std::sqrt(static_cast<double>(load.tiles));
  return static_cast<double>(fabric.latency) + fabric.latency_per_hop * hops;
}

ExchangeTime exchange_time(const FabricSpec& fabric, const PortLoad& load) {
  if (load.tiles == 0) return {0, whole_cycles(load.busiest_port_cycles)};
  return {
      fabric.sync_latency + whole_cycles(fabric.sync_per_hop * std::sqrt(static_cast<double>(load.tiles))),
      whole_cycles(route_latency(fabric, load) + load.busiest_cycles())};
}

double bytes_per_cycle(const FabricSpec& fabric, const memory::Grid& destination) {
  const std::vector<int>& copies = destination.copies();
  const bool one_cell_for_all = std::ssize(copies) == destination.span() - copies.front();
  bool paired = fabric.pairs_tiles() && copies.size() > 1 && (copies.size() % 2 == 0 || one_cell_for_all);
  for (std::size_t copy = 1; paired && copy < copies.size(); copy += 2)
    paired = copies[copy] == copies[copy - 1] + 1;
  return fabric.tile_bytes_per_cycle() * (paired ? 2 : 1);
}

}  // namespace tilesim::exchange
