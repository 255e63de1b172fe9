#include "tiles/messages.hpp"

#include <bit>
#include <map>

#include "base/hash.hpp"
#include "exchange/routes.hpp"
#include "memory/overlap.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::tiles {
namespace {

using exchange::Ends;
using exchange::Mesh;
using exchange::Sender;
using memory::Contribution;
using memory::Place;

/// One transfer, as the fabric sees it.
class Messages {
 public:
  /// `share` is how much of it really moves.
  Messages(const Program& program, const Transfer& transfer, const Target& target, double share = 1)
      : transfer_(transfer),
        source_(program.variables[transfer.source]),
        destination_(program.variables[transfer.destination]),
        tiles_(target.tiles.count),
        unit_(share * std::max(element_bytes(source_), element_bytes(destination_))),
        pattern_(routine_of(program, transfer)) {
    mix(pattern_, std::bit_cast<std::uint64_t>(unit_));
    for (const Variable* end : {&source_, &destination_}) mix(pattern_, static_cast<int>(end->space));
  }

  bool from_memory() const { return source_.space != memory::Space::Tcm; }
  bool to_memory() const { return destination_.space != memory::Space::Tcm; }
  std::uint64_t pattern() const { return pattern_; }

  void list(const exchange::MessageVisitor& take) const {
    if (from_memory() && to_memory()) return;
    std::vector<int> others;
    each([&](std::span<const Contribution> senders, std::span<const int> receivers) {
      for (const auto& [tile, elements] : senders) {
        const int from = from_memory() ? exchange::kMemoryEnd : tile;
        others.assign(receivers.begin(), receivers.end());
        if (to_memory()) others = {exchange::kMemoryEnd};
        std::erase(others, from);
        if (!others.empty()) take(from, others, whole_cycles(static_cast<double>(elements) * unit_));
      }
    });
  }

  void route(const Mesh& mesh, exchange::LoadBuilder& load) const {
    ensure(std::ssize(mesh.tiles()) >= tiles_, "a mesh is laid out for its chip's tiles");
    if (from_memory() && to_memory()) return;
    std::vector<Sender> from;
    std::vector<Place> to;
    const auto request = [&](Place place, Index elements, std::size_t sharers) {
      load.add(mesh.requests(place), static_cast<double>(elements) * unit_ / static_cast<double>(sharers));
    };
    each([&](std::span<const Contribution> senders, std::span<const int> receivers) {
      from.clear();
      to.clear();
      for (const int tile : receivers) to.push_back(mesh.tiles()[tile]);
      if (from_memory()) {
        for (const Place controller : mesh.controllers())
          from.push_back({controller, senders.front().elements});
        for (const Place place : to) request(place, senders.front().elements, to.size());
        return load.add_message(from, to, Ends::FromMemory);
      }
      for (const auto& [tile, elements] : senders) from.push_back({mesh.tiles()[tile], elements});
      if (!to_memory()) return load.add_message(from, to, Ends::Tiles);
      for (const auto& [place, elements] : from) request(place, elements, 1);
      for (const Place& controller : mesh.controllers())
        load.add_message(from, {&controller, 1}, Ends::ToMemory);
    });
    load.end_transfer(from_memory() || to_memory() ? unit_ / static_cast<double>(mesh.controllers().size())
                                                   : unit_);
  }

 private:
  void each(const memory::DeliveryVisitor& visit) const {
    each_delivery(source_.mapping, transfer_.view, destination_.mapping, transfer_.window, tiles_, visit);
  }

  const Transfer& transfer_;
  const Variable& source_;
  const Variable& destination_;
  int tiles_;
  double unit_;  ///< The bytes of one element.
  std::uint64_t pattern_;
};

double share_fetched(const DmaStart& dma) {
  return dma.by_id ? static_cast<double>(dma.by_id->rows) / static_cast<double>(dma.by_id->id_count) : 1;
}

SharedLoad route_transfers(const Program& program, const std::vector<Transfer>& transfers, double share,
                           Bytes at_controllers, const Target& target) {
  std::uint64_t pattern = 1;
  mix(pattern, at_controllers);
  for (const Transfer& transfer : transfers)
    mix(pattern, Messages(program, transfer, target, share).pattern());
  const Mesh& mesh = *target.fabric.mesh;
  return mesh.load_of(pattern, [&] {
    exchange::LoadBuilder load(mesh);
    for (const Transfer& transfer : transfers) Messages(program, transfer, target, share).route(mesh, load);
    load.add_to_controllers(static_cast<double>(at_controllers));
    return load.finish();
  });
}

/// Flows name routers even on a crossbar.
std::shared_ptr<const Mesh> places_of(const Target& target) {
  if (target.fabric.mesh) return target.fabric.mesh;
  return std::make_shared<Mesh>(target.fabric, target.tiles.count, target.main, target.clock);
}

}  // namespace

SharedLoad route_exchange(const Program& program, const Exchange& exchange, const Target& target) {
  return route_transfers(program, exchange.transfers, 1, 0, target);
}

SharedLoad route_dma(const Program& program, const DmaStart& dma, const StepPrice& price,
                     const Target& target) {
  return route_transfers(program, dma.transfers, share_fetched(dma),
                         price.shared_bytes > 0 ? 0 : price.bus_bytes, target);
}

SharedLoad route_spread_byte(const Target& target) {
  const Mesh& mesh = *target.fabric.mesh;
  return mesh.load_of(0, [&] {
    exchange::LoadBuilder load(mesh);
    std::vector<Sender> controllers;
    for (const Place place : mesh.controllers()) controllers.push_back({place, 1});
    const double of_tile = 1 / static_cast<double>(mesh.tiles().size());
    for (const Place& tile : mesh.tiles()) {
      load.add_message(controllers, {&tile, 1}, Ends::FromMemory);
      load.add(mesh.requests(tile), of_tile);
    }
    load.end_transfer(of_tile / static_cast<double>(controllers.size()));
    return load.finish();
  });
}

StepPrice price_flows(const std::vector<exchange::Flow>& flows, const Target& target) {
  const std::shared_ptr<const Mesh> mesh = places_of(target);
  StepPrice price;
  std::map<int, Bytes> copied;  // By router, with an entry for each that takes part.
  for (const exchange::Flow& flow : flows) {
    bool at_memory = false;
    for (const Place end : {flow.from, flow.to}) {
      if (mesh->named_controller_at(end) >= 0)
        at_memory = true;
      else
        copied.try_emplace(mesh->requests(end));
    }
    if (at_memory)
      price.main_bytes += flow.bytes;
    else if (flow.from == flow.to)
      copied[mesh->requests(flow.to)] += flow.bytes;
    else
      price.exchange_bytes += flow.bytes;
    price.tcm_bytes += flow.bytes;
  }
  exchange::PortLoad& ports = price.ports;
  for (const auto& entry : copied)
    ports.copying_cycles =
        std::max(ports.copying_cycles, static_cast<double>(entry.second) / target.tiles.copy_bytes_per_cycle);
  ports.busiest_port_cycles = ports.copying_cycles;
  price.tiles_used = ports.tiles = std::clamp(static_cast<int>(copied.size()), 1, target.tiles.count);
  exchange::LoadBuilder load(*mesh);
  load.add_flows(flows);
  ports.set_routes(std::make_shared<exchange::MeshLoad>(load.finish()));
  if (!target.fabric.mesh) ports.routed = nullptr;
  if (price.main_bytes > 0) price.tile_cycles = target.dma.setup + target.main.latency;
  return price;
}

void list_messages(const Program& program, const Exchange& exchange, const Target& target,
                   const exchange::MessageVisitor& take) {
  for (const Transfer& transfer : exchange.transfers) Messages(program, transfer, target).list(take);
  if (exchange.flows.empty()) return;
  const std::shared_ptr<const Mesh> mesh = places_of(target);
  const auto end_at = [&](Place place) {
    if (mesh->named_controller_at(place) >= 0) return exchange::kMemoryEnd;
    const auto tile = std::ranges::find(mesh->tiles(), place);
    if (tile == mesh->tiles().end())
      refuse("a flow ends at [{}, {}], where no tile stands, and your own fabric joins only tiles and memory",
             place.x, place.y);
    return static_cast<int>(tile - mesh->tiles().begin());
  };
  for (const exchange::Flow& flow : exchange.flows) {
    const int to = end_at(flow.to);
    if (flow.from != flow.to) take(end_at(flow.from), {&to, 1}, flow.bytes);
  }
}

void list_messages(const Program& program, const DmaStart& dma, const Target& target,
                   const exchange::MessageVisitor& take) {
  for (const Transfer& transfer : dma.transfers)
    Messages(program, transfer, target, share_fetched(dma)).list(take);
}

}  // namespace tilesim::tiles
