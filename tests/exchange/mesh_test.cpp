#include <catch2/catch.hpp>
#include <set>

#include "exchange/mesh_carrier.hpp"
#include "exchange/routes.hpp"
#include "sim/runtime/kernel.hpp"
#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"
#include "tests/support/threads.hpp"

namespace tilesim::testing {
namespace {

using exchange::FabricSpec;
using exchange::FabricTopology;
using exchange::Outlet;
using exchange::Place;

FabricSpec random_grid(Random& random) {
  return {.topology = pick(random, 0, 1) == 0 ? FabricTopology::Mesh : FabricTopology::Torus,
          .shape = {static_cast<int>(pick(random, 1, 7)), static_cast<int>(pick(random, 1, 7))},
          .networks = static_cast<int>(pick(random, 1, 2)),
          .one_way = pick(random, 0, 1) == 1};
}

Place random_place(Random& random, const FabricSpec& grid) {
  return {static_cast<int>(pick(random, 0, grid.shape[0] - 1)),
          static_cast<int>(pick(random, 0, grid.shape[1] - 1))};
}

/// A link, as its network, its direction and the router that it leaves.
using Hop = std::array<int, 4>;

/// One hop at a time, as the manual describes it.
std::vector<Hop> walk(const FabricSpec& grid, int network, Place from, Place to) {
  std::array at{from.x, from.y};
  const std::array goal{to.x, to.y};
  std::vector<Hop> hops;
  for (const int axis : {network, 1 - network}) {
    const int ring = grid.shape[axis];
    const int up = (goal[axis] - at[axis] + ring) % ring;
    bool rises = goal[axis] > at[axis];
    if (grid.topology == FabricTopology::Torus)
      rises = grid.one_way ? network == 0 : up == ring - up ? at[axis] % 2 == 1 : up < ring - up;
    for (; at[axis] != goal[axis]; at[axis] = (at[axis] + (rises ? 1 : ring - 1)) % ring)
      hops.push_back({network, 2 * axis + (rises ? 0 : 1), at[0], at[1]});
  }
  return hops;
}

/// An IPU with no latencies, whose tiles fill that grid.
Settings settings_for(const FabricSpec& grid, int link_width, int port_width) {
  return {
      {"arch.exchange",
       fmt::format("{{topology: {}, shape: [{}, {}], networks: {}, one_way: {}, link_bytes_per_cycle: {}, "
                   "bytes_per_cycle: {}, latency: 0, latency_per_hop: 0, sync_latency: 0}}",
                   grid.topology == FabricTopology::Mesh ? "mesh" : "torus", grid.shape[0], grid.shape[1],
                   grid.networks, grid.one_way, link_width, port_width)},
      {"arch.tiles.count", std::to_string(grid.shape[0] * grid.shape[1])}};
}

traces::Report time_traffic(const std::string& keys, const std::string& arch, const Settings& settings) {
  return run_job(yaml_job(fmt::format("layers: [{{name: y, op: traffic, {}}}]\n", keys), arch, settings))
      .report;
}

}  // namespace

TEST_CASE("a multicast tree carries its bytes once over each link of its routes") {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const FabricSpec grid = random_grid(random);
    const exchange::Mesh mesh(grid, 1, {}, 1e9);
    const int network = grid.networks - 1;
    exchange::Routes routes(mesh, network);
    std::vector<Index> expected(exchange::kLinksOfRouter * mesh.routers());
    std::size_t longest = 0;
    for (int message = 0; message < 3; ++message) {
      std::vector<exchange::Sender> senders(pick(random, 1, 4));
      std::vector<Place> receivers(pick(random, 1, 4));
      for (Place& receiver : receivers) receiver = random_place(random, grid);
      for (exchange::Sender& sender : senders) {
        sender = {random_place(random, grid), pick(random, 1, 99)};
        std::set<Hop> tree;
        for (const Place receiver : receivers) {
          const std::vector<Hop> hops = walk(grid, network, sender.place, receiver);
          tree.insert(hops.begin(), hops.end());
          longest = std::max(longest, hops.size());
        }
        for (const Hop& hop : tree)
          expected[mesh.outlet(0, static_cast<Outlet>(hop[1]), {hop[2], hop[3]})] += sender.amount;
      }
      routes.add(senders, receivers, exchange::Ends::Tiles);
    }
    std::vector<Index> found = routes.totals();
    found.resize(expected.size());
    REQUIRE(found == expected);
    REQUIRE(routes.hops() >= static_cast<int>(longest));
  }
}

TEST_CASE("no exchange beats its busiest link or the bisection") {
  Random random(2);
  for (int trial = 0; trial < 40; ++trial) {
    const FabricSpec grid = random_grid(random);
    const auto width = static_cast<int>(pick(random, 1, 8));
    std::map<Hop, Bytes> carried;
    Bytes eastward = 0;
    std::string rows;
    for (Index flow = pick(random, 1, 40); flow > 0; --flow) {
      const Place from = random_place(random, grid);
      const Place to = random_place(random, grid);
      const Bytes bytes = pick(random, 1, 100'000);
      const auto network = static_cast<int>(pick(random, 0, grid.networks - 1));
      rows += fmt::format("[{}, {}, {}, {}, {}, {}], ", from.x, from.y, to.x, to.y, bytes, network);
      for (const Hop& hop : walk(grid, network, from, to)) carried[hop] += bytes;
      if (from.x < grid.shape[0] / 2 && to.x >= grid.shape[0] / 2) eastward += bytes;
    }
    const traces::Report report =
        time_traffic("flows: [" + rows + "]", "ipu-mk2", settings_for(grid, width, 64));
    Bytes hop_bytes = 0;
    for (const auto& [hop, bytes] : carried) {
      REQUIRE(report.cycles.total() * width >= bytes);
      hop_bytes += bytes;
    }
    const int links_across = grid.shape[1] * grid.networks * (grid.topology == FabricTopology::Torus ? 2 : 1);
    REQUIRE(report.cycles.total() * width * links_across >= eastward);
    REQUIRE(report.traffic.hop_bytes == hop_bytes);
  }
}

TEST_CASE("uniform all-to-all takes what the bisection allows") {
  const auto topology = GENERATE(FabricTopology::Mesh, FabricTopology::Torus);
  const int side = GENERATE(4, 8, 16);
  const traces::Report report =
      time_traffic("pattern: all_to_all, bytes: 256", "ipu-mk2",
                   settings_for({.topology = topology, .shape = {side, side}}, 1, 64));
  const int half = side * side / 2;
  const double bound = 256.0 * half * half / side / (topology == FabricTopology::Torus ? 2 : 1);
  CHECK(static_cast<double>(report.cycles.total()) >= bound);
  CHECK(static_cast<double>(report.cycles.total()) <= 1.5 * bound);
  CHECK(report.findings.limits.front().cause == "congestion on the fabric's links");
}

TEST_CASE("a broadcast crosses each link once, and pays for its longest route") {
  Settings settings = settings_for({.topology = FabricTopology::Mesh, .shape = {5, 3}}, 4, 4);
  settings["arch.exchange"] =
      "{topology: mesh, shape: [5, 3], latency: 7, latency_per_hop: 10, sync_latency: 0}";
  const traces::Report report = time_traffic("pattern: broadcast, bytes: 4000", "ipu-mk2", settings);
  CHECK(report.traffic.hop_bytes == 14 * 4000);
  CHECK(report.cycles.total() == 7 + (4 + 2) * 10 + 1000);
}

TEST_CASE("a flow from a controller runs at that controller's share of the bandwidth") {
  const Settings settings{{"arch.exchange", "{sync_latency: 0, dma_bytes_per_cycle: 0}"},
                          {"arch.memory.main.latency", "100"}};
  const traces::Report report = time_traffic("flows: [[0, 1, 2, 1, 24000, 0]]", "wormhole-n150", settings);
  CHECK(report.cycles.total() == 100 + 10 + 2 * 9 + 1000);
  CHECK(report.traffic.main_bytes == 24000);
}

TEST_CASE("shipments delay each other only where they share a link") {
  const FabricSpec grid{
      .bytes_per_cycle = 100, .topology = FabricTopology::Mesh, .shape = {4, 2}, .link_bytes_per_cycle = 1};
  const exchange::Mesh mesh(grid, 8, {}, 1e9);
  const auto [row, first_ends, second_ends] =
      GENERATE(table<int, double, double>({{1, 1000, 500}, {0, 1300, 800}}));
  const sim::Kernel kernel;
  exchange::MeshCarrier carrier("fabric", mesh, memory::Clock(1e9));
  const auto send = [&](const exchange::Flow& flow, double latency) {
    exchange::LoadBuilder builder(mesh);
    builder.add_flows({&flow, 1});
    exchange::PortLoad load;
    load.set_routes(std::make_shared<exchange::MeshLoad>(builder.finish()));
    carrier.carry({load, latency, load.busiest_cycles()});
  };
  // On one row, both run at half speed from cycle 200 until the second has moved its 300 bytes.
  const Thread first("first", [&] { send({{0, 0}, {2, 0}, 1000}, 0); });
  const Thread second("second", [&, y = row] { send({{1, y}, {3, y}, 300}, 200); });
  kernel.run();
  CHECK(first.nanoseconds() == Approx(first_ends));
  CHECK(second.nanoseconds() == Approx(second_ends));
}

TEST_CASE("DMA crosses the links from the controllers' places") {
  const auto time_with = [](const std::string& controllers) {
    return run_job(yaml_job("inputs: {x: {shape: [4096, 256]}}\nlayers: [{name: y, op: relu}]\n",
                            "wormhole-n150",
                            {{"arch.exchange", "{topology: mesh, networks: 1}"},
                             {"arch.memory.main.controllers", controllers}}))
        .report;
  };
  // Column 0 has no tiles, so all that a lone controller there reads leaves by its one link to the east.
  const traces::Report corner = time_with("[[0, 0]]");
  CHECK(corner.cycles.total() >= 4 * kMiB / 32);
  Bytes at_controller = 0;
  for (const traces::FabricPartReport& part : corner.fabric.parts) {
    if (part.is_controller) at_controller += part.bytes;
    if (part.from == std::array{0, 0} && part.to == std::array{1, 0}) CHECK(part.bytes == 4 * kMiB);
  }
  CHECK(at_controller == 8 * kMiB);
  CHECK(2 * time_with("[[0, 2], [0, 9], [5, 4], [5, 7], [2, 0], [7, 0], [3, 6], [8, 6]]").cycles.total() <
        corner.cycles.total());
}

TEST_CASE("skipping a loop's turns on a mesh gives the time of running each") {
  const TempFolder folder;
  const auto cycles = [](const std::string& waveform) {
    sim::Job job = sim::load_job(
        {.model = "vit-base", .arch = "wormhole-n150", .settings = {{"arch.memory.tcm.size", "64 KiB"}}});
    // A waveform shows every turn.
    job.session.vcd_path = waveform;
    return run_job(std::move(job)).report.cycles;
  };
  CHECK(cycles("") == cycles(folder.path("trace")));
  for (const char* signal : {"loads", "stores", "fabric", "stalled"})
    CHECK_THAT(folder.read("trace.vcd"), Catch::Contains(signal));
}

TEST_CASE("a fabric that cannot be built is refused, naming the key") {
  const auto [setting, flows, named] = GENERATE(table<std::string, std::string, std::string>({
      {"arch.exchange.shape=[4, 4]", "[1, 1, 2, 2, 8, 0]", "exchange.shape"},
      {"arch.exchange.shape=[4]", "[1, 1, 2, 2, 8, 0]", "exchange.shape"},
      {"arch.exchange.shape=[100000, 100000]", "[1, 1, 2, 2, 8, 0]", "exchange.shape"},
      {"arch.exchange.spare_rows=[12]", "[1, 1, 2, 2, 8, 0]", "exchange.spare_rows"},
      {"arch.memory.main.controllers=[[10, 0]]", "[1, 1, 2, 2, 8, 0]", "memory.main.controllers"},
      {"arch.memory.main.controllers=[1, 2]", "[1, 1, 2, 2, 8, 0]", "memory.main.controllers"},
      {"arch.exchange.link_bytes_per_cycle=0", "[1, 1, 2, 2, 8, 0]", "exchange.link_bytes_per_cycle"},
      {"arch.exchange.networks=1", "[1, 1, 2, 2, 8, 1]", "exchange.networks"},
      {"arch.exchange.networks=2", "[1, 1, 2, 12, 8, 0]", "flows"},
      {"arch.exchange.networks=2", "[-1, 1, 2, 2, 8, 0]", "flows"},
      {"arch.exchange.networks=2", "[1, 1, 2, 2, 0, 0]", "flows"},
      {"arch.exchange.networks=2", "[1, 1, 2, 2]", "flows"},
  }));
  const TempFolder folder;
  const CliResult result =
      run_yaml(folder, fmt::format("format: 1\nlayers: [{{name: y, op: traffic, flows: [{}]}}]\n", flows),
               {"--arch", "wormhole-n150", "--set", setting});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Catch::Contains(named));
}

}  // namespace tilesim::testing
