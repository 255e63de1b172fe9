#include "kernels/traffic/flows.hpp"

#include "exchange/mesh.hpp"
#include "graph/program_builder.hpp"

namespace tilesim::kernels {
namespace {

class Flows : public graph::Op {
 public:
  explicit Flows(std::vector<exchange::Flow> flows) : flows_(std::move(flows)) {}

  std::string name() const override { return "traffic_flows"; }
  void describe(graph::Fingerprint& print) const override {
    for (const auto& [from, to, bytes, network] : flows_)
      print.add(Dims{from.x, from.y, to.x, to.y, bytes, network});
  }
  graph::Types infer(const graph::Types& /*inputs*/) const override { return {}; }
  bool has_side_effects() const override { return true; }

  graph::Values lower(const graph::Lowering& lowering) const override {
    lowering.builder.add_step(tiles::Exchange{.flows = flows_}, "exchange");
    return {};
  }

 private:
  std::vector<exchange::Flow> flows_;
};

exchange::Flow flow_of(const std::vector<Index>& row, const exchange::Mesh& mesh,
                       const tiles::Target& target) {
  constexpr Bytes kMostBytes = Bytes{1} << 40;
  if (row.size() != 6)
    refuse("expected [from_x, from_y, to_x, to_y, bytes, network], and found {} numbers", row.size());
  const auto place = [&](Index x, Index y) {
    if (x < 0 || x >= mesh.extent(0) || y < 0 || y >= mesh.extent(1))
      refuse("[{}, {}] is off the grid of {} x {} routers (exchange.shape)", x, y, mesh.extent(0),
             mesh.extent(1));
    const exchange::Place found{static_cast<int>(x), static_cast<int>(y)};
    if (mesh.named_controller_at(found) >= 0 && target.main.size == 0)
      refuse("[{}, {}] is a memory controller, and memory.main.size is 0", x, y);
    return found;
  };
  if (row[4] < 1 || row[4] > kMostBytes) refuse("the bytes must be from 1 to 2^40, and are {}", row[4]);
  if (row[5] < 0 || row[5] >= target.fabric.networks)
    refuse("there is no network {}: they count from 0, and exchange.networks is {}", row[5],
           target.fabric.networks);
  return {place(row[0], row[1]), place(row[2], row[3]), row[4], static_cast<int>(row[5])};
}

}  // namespace

graph::Tensors build_flows(const graph::LayerCall& layer) {
  for (const char* key : {"pattern", "tiles", "bytes"}) {
    if (layer.has(key)) layer.reject(key, "is for a pattern, and this layer has 'flows'");
  }
  const tiles::Target& target = *layer.target;
  const exchange::Mesh mesh(target.fabric, target.tiles.count, target.main, target.clock);
  std::vector<exchange::Flow> flows;
  for (const std::vector<Index>& row : layer.table("flows")) {
    try {
      flows.push_back(flow_of(row, mesh, target));
    } catch (const InputError& error) {
      layer.reject("flows", fmt::format("row {}: {}", flows.size() + 1, error.what()));
    }
  }
  if (flows.empty()) layer.reject("flows", "needs at least one row");
  return layer.graph().add(std::make_shared<Flows>(std::move(flows)), {});
}

}  // namespace tilesim::kernels
