#include "base/hash.hpp"
#include "memory/overlap.hpp"
#include "tiles/messages.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::tiles {
namespace {

/// To start a copy within a tile. Published: 288 cycles, or 48 slots, in the ipu-stack compiler.
constexpr double kCopyStartSlots = 48;

/// One tile's part in an exchange.
struct Ports {
  double receiving = 0;  ///< Cycles.
  double sending = 0;
  double copying = 0;  ///< The part of `receiving` for bytes that are already on the tile.
  double packing = 0;
  std::int32_t code = 0;
  bool on_fabric = false;
};

memory::Overlap overlap_of(const Program& program, const Transfer& transfer, const Target& target) {
  return measure_overlap(program.variables[transfer.source].mapping, transfer.view,
                         program.variables[transfer.destination].mapping, transfer.window,
                         target.tiles.count);
}

Cycles fill_cycles(const Program& program, const std::vector<Fill>& fills, const Target& target) {
  Bytes bytes = 0;
  for (const Fill& fill : fills)
    bytes += memory::bytes_of(program.variables[fill.variable].dtype, fill.elements);
  return cycles_at(bytes, target.tiles.copy_bytes_per_cycle);
}

/// A copy moves whole vectors unless it parts neighbouring elements.
double copy_rate(const memory::Overlap& overlap, const TileSpec& tile) {
  const bool shuffles = overlap.mean_run < 2 && overlap.mean_message >= 2;
  return shuffles && tile.shuffle_bytes_per_cycle > 0 ? tile.shuffle_bytes_per_cycle
                                                      : tile.copy_bytes_per_cycle;
}

/// A transfer whose routine is already on the tiles costs each end only its buffer's address.
void add_transfer(const Program& program, const Transfer& transfer, const Target& target, bool is_call,
                  std::vector<Ports>& ports, StepPrice& price) {
  const Variable& source = program.variables[transfer.source];
  const Variable& destination = program.variables[transfer.destination];
  const memory::Overlap overlap = overlap_of(program, transfer, target);
  const int tile_count = target.tiles.count;
  const CodeSpec& code = target.tiles.code;
  const double size = std::max(element_bytes(source), element_bytes(destination));
  const double on_wire = size / exchange::bytes_per_cycle(target.fabric, destination.mapping.grid);
  const double on_tile = size / copy_rate(overlap, target.tiles);
  const double pack_rate = target.tiles.matrix.pack_bytes_per_cycle;
  const double staying = transfer.packs && pack_rate > 0 ? size / pack_rate : on_tile;
  // Runs too short for the receiver to follow, as in a transposition, are packed by the sender first.
  const bool packed =
      overlap.mean_run < overlap.mean_message &&
      overlap.mean_run * size < target.fabric.cycles_per_fragment * target.fabric.bytes_per_cycle;

  std::vector<Index> kept(overlap.sent.size());
  Index remote_elements = 0;
  Index all_elements = 0;
  for (int own = 0; own < std::ssize(overlap.received); ++own) {
    const auto [elements, messages] = overlap.received[own];
    if (elements == 0) continue;
    const Index local = overlap.local[own];
    const int tile = chip_tile(destination.mapping, own, tile_count);
    Ports& port = ports[tile];
    port.receiving += static_cast<double>(elements - local) * on_wire + static_cast<double>(local) * staying;
    port.copying += static_cast<double>(local) * staying;
    port.code +=
        static_cast<std::int32_t>(is_call ? code.pointer_bytes : messages * code.exchange_bytes_per_receive);
    port.on_fabric = port.on_fabric || elements > local;
    remote_elements += elements - local;
    all_elements += elements;
    if (local > 0 && !overlap.multicast) kept[grid_tile(source.mapping, tile, tile_count)] = local;
  }
  for (int own = 0; own < std::ssize(overlap.sent); ++own) {
    const auto [elements, messages] = overlap.sent[own];
    if (elements == 0) continue;
    Ports& port = ports[chip_tile(source.mapping, own, tile_count)];
    if (packed) port.packing += static_cast<double>(elements) * on_tile;
    if (elements <= kept[own] || remote_elements == 0) continue;
    port.sending += static_cast<double>(elements - kept[own]) * on_wire;
    port.code +=
        static_cast<std::int32_t>(is_call ? code.pointer_bytes : messages * code.exchange_bytes_per_send);
    port.on_fabric = true;
  }
  price.exchange_bytes += whole_cycles(static_cast<double>(remote_elements) * size);
  price.tcm_bytes += whole_cycles(static_cast<double>(all_elements) * size);
}

}  // namespace

double element_bytes(const Variable& variable) {
  const Dims& shape = variable.mapping.shape();
  if (variable.layout == memory::Layout::Flat) return memory::bits_of(variable.dtype) / 8.0;
  return static_cast<double>(stored_bytes(variable.layout, variable.dtype, shape)) /
         static_cast<double>(shape.product());
}

std::uint64_t routine_of(const Program& program, const Transfer& transfer) {
  std::uint64_t hash = 0;
  for (const VariableId id : {transfer.source, transfer.destination}) {
    const Variable& variable = program.variables[id];
    mix(hash, variable.mapping.grid.hash());
    mix(hash, variable.mapping.first_tile);
    mix(hash, memory::bits_of(variable.dtype));
  }
  for (const Dims* numbers : {&transfer.view.strides, &transfer.window.origin, &transfer.window.extent}) {
    for (const Index number : *numbers) mix(hash, number);
  }
  mix(hash, transfer.view.offset);
  return hash;
}

PricedStep price_exchange(const Program& program, const Exchange& exchange, const Target& target,
                          Routines& routines) {
  if (!exchange.flows.empty()) return {price_flows(exchange.flows, target)};
  const int tile_count = target.tiles.count;
  PricedStep priced{{}, std::vector<Cycles>(tile_count), std::vector<std::int32_t>(tile_count)};
  StepPrice& price = priced.price;
  std::vector<Ports> ports(tile_count);
  for (const Transfer& transfer : exchange.transfers) {
    const bool is_call = exchange.outlined && !routines.insert(routine_of(program, transfer)).second;
    add_transfer(program, transfer, target, is_call, ports, price);
  }

  double packing = 0;
  for (int tile = 0; tile < tile_count; ++tile) {
    const Ports& port = ports[tile];
    const double busy = std::max(port.receiving, port.sending);
    if (busy == 0) continue;
    price.ports.busiest_port_cycles = std::max(price.ports.busiest_port_cycles, busy);
    price.ports.copying_cycles = std::max(price.ports.copying_cycles, port.copying);
    packing = std::max(packing, port.packing);
    price.ports.tiles += port.on_fabric ? 1 : 0;
    ++price.tiles_used;
    priced.busy[tile] = whole_cycles(busy + port.packing);
    priced.exchange_code[tile] = port.code;
  }
  if (target.fabric.mesh && price.ports.tiles > 0)
    price.ports.set_routes(route_exchange(program, exchange, target));
  price.tile_cycles = whole_cycles(packing) + fill_cycles(program, exchange.fills, target);
  if (packing > 0 || price.ports.tiles == 0) price.tile_cycles += slot_cycles(target.tiles, kCopyStartSlots);
  return priced;
}

PricedStep price_dma(const Program& program, const DmaStart& dma, const Target& target) {
  const int tile_count = target.tiles.count;
  PricedStep priced{{}, std::vector<Cycles>(tile_count), std::vector<std::int32_t>(tile_count)};
  StepPrice& price = priced.price;
  for (const Transfer& transfer : dma.transfers) {
    const Variable& source = program.variables[transfer.source];
    const Variable& destination = program.variables[transfer.destination];
    const bool loads = source.space != memory::Space::Tcm;
    // Main memory sees the window as one block, however many tiles share it.
    const Variable& far = loads ? source : destination;
    const memory::Mapping block{memory::Grid::single(transfer.view.shape)};
    const memory::View view =
        loads ? transfer.view : memory::View::dense(far.mapping.shape()).sliced(transfer.window);
    const memory::Overlap runs = measure_overlap(far.mapping, view, block, Box::whole(view.shape), 1);
    const double size = element_bytes(far);
    double bytes = static_cast<double>(runs.sent.front().elements) * size;
    double run = runs.mean_source_run;
    if (dma.by_id) {
      bytes *= static_cast<double>(dma.by_id->rows) / static_cast<double>(dma.by_id->id_count);
      run = std::min(run, static_cast<double>(view.shape[1]));
    }
    const double waste = std::max(1.0, static_cast<double>(target.dma.burst) / (run * size));
    const bool is_shared = far.space == memory::Space::Shared;
    const bool is_whole = runs.sent.front().elements == far.mapping.shape().product();
    (is_shared ? price.shared_bytes : price.main_bytes) += whole_cycles(bytes);
    const memory::SharedMemorySpec& shared = target.shared;
    const double slowness =
        !loads && shared.write_bandwidth > 0 ? shared.bandwidth / shared.write_bandwidth : 1;
    price.bus_bytes += whole_cycles(bytes * (is_shared ? slowness : is_whole ? 1 : waste));

    const memory::Mapping& near = (loads ? destination : source).mapping;
    for (int own = 0; own < near.grid.span(); ++own) {
      if (near.grid.cell_of_tile()[own] == memory::Grid::kNoCell) continue;
      const int tile = chip_tile(near, own, tile_count);
      price.tiles_used += priced.exchange_code[tile] == 0 ? 1 : 0;
      priced.exchange_code[tile] += static_cast<std::int32_t>(target.tiles.code.exchange_bytes_per_receive);
    }
  }
  price.tiles_used = std::min(price.tiles_used, tile_count);
  price.tcm_bytes = price.main_bytes + price.shared_bytes;
  if (target.fabric.mesh) price.crossing.set_routes(route_dma(program, dma, price, target));
  price.tile_cycles = fill_cycles(program, dma.fills, target);
  return priced;
}

}  // namespace tilesim::tiles
