#include "sim/runtime/fabric_report.hpp"

#include <cmath>

#include "exchange/mesh.hpp"

namespace tilesim::sim {
namespace {

/// For each of the mesh's resources, over one run of the program.
std::vector<double> carried_bytes(const tiles::LoadedProgram& loaded, const exchange::Mesh& mesh) {
  std::vector<double> bytes(mesh.resources());
  const std::vector<Index> runs = count_runs(loaded.program);
  for (std::size_t step = 0; step < runs.size(); ++step) {
    const tiles::StepPrice& price = loaded.pricing.steps[step];
    const exchange::MeshLoad* load =
        price.ports.routed ? price.ports.routed.get() : price.crossing.routed.get();
    for (int resource = 0; load != nullptr && resource < mesh.resources(); ++resource)
      bytes[resource] += load->bytes[resource] * static_cast<double>(runs[step]);
  }
  return bytes;
}

void describe_parts(const compiler::Executable& executable, int stage, traces::Report& report) {
  const exchange::Mesh& mesh = *executable.target.fabric.mesh;
  const std::vector<double> bytes = carried_bytes(executable.stages[stage].loaded, mesh);
  const auto add = [&](int resource, int network, exchange::Place from, exchange::Place to) {
    const bool is_link = mesh.is_link(resource);
    report.fabric.parts.push_back({stage,
                                   !is_link,
                                   network,
                                   {from.x, from.y},
                                   {to.x, to.y},
                                   std::llround(bytes[resource]),
                                   std::llround(bytes[resource] * mesh.cycles_per_byte(resource))});
    if (is_link) report.traffic.hop_bytes += report.fabric.parts.back().bytes;
  };
  for (int network = 0; network < mesh.spec().networks; ++network) {
    for (int router = 0; router < mesh.routers(); ++router) {
      const exchange::Place place{router % mesh.extent(0), router / mesh.extent(0)};
      for (int direction = 0; direction < exchange::kLinksOfRouter; ++direction) {
        const auto link = static_cast<exchange::Outlet>(direction);
        if (const auto next = mesh.neighbour(network, link, place))
          add(mesh.outlet(network, link, place), network, place, *next);
      }
    }
  }
  if (executable.target.main.size == 0) return;
  for (int number = 0; number < std::ssize(mesh.controllers()); ++number)
    add(mesh.controller(number), 0, mesh.controllers()[number], mesh.controllers()[number]);
}

}  // namespace

void describe_fabric(const compiler::Executable& executable, traces::Report& report) {
  const exchange::FabricSpec& fabric = executable.target.fabric;
  if (!fabric.mesh) return;
  report.fabric.topology = fabric.topology == exchange::FabricTopology::Mesh ? "mesh" : "torus";
  report.fabric.shape = {fabric.mesh->extent(0), fabric.mesh->extent(1)};
  for (const exchange::Place tile : fabric.mesh->tiles()) report.fabric.tiles.push_back({tile.x, tile.y});
  for (int stage = 0; stage < std::ssize(executable.stages); ++stage)
    describe_parts(executable, stage, report);
}

}  // namespace tilesim::sim
