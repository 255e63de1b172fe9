#include <catch2/catch.hpp>

#include "compiler/executable.hpp"
#include "exchange/topology.hpp"
#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {
namespace {

constexpr double kLinkRate = 16e9;
constexpr Index kLargeElements = Index{3} << 22;
constexpr double kLargeBytes = 4.0 * kLargeElements;

/// Layers on a float32 input `x`, over equal links of kLinkRate.
sim::Job link_job(const std::string& layers, Index elements, const std::string& topology, int chips,
                  Settings settings = {}) {
  settings.insert({{"plan.replicas", std::to_string(chips)},
                   {"arch.links.topology", topology},
                   {"arch.links.wrap_from", "0"},
                   {"arch.links.collective_setup", "0"},
                   {"arch.links.rack.barrier", "0"},
                   {"arch.links.bandwidth", fmt::format("{}", kLinkRate)},
                   {"arch.links.rung.bandwidth", "0"}});
  return yaml_job(fmt::format("inputs: {{x: {{shape: [{}]}}}}\nlayers: [{}]\n", elements, layers), "ipu-mk2",
                  settings);
}

traces::Report time_job(sim::Job job) { return run_job(std::move(job)).report; }

Bytes busiest_link_bytes(const traces::Report& report) {
  return std::ranges::max(report.links, {}, &traces::LinkReport::bytes).bytes;
}

void check_against(const traces::Report& report, double closed_form_seconds) {
  CHECK(report.seconds() == Approx(closed_form_seconds).epsilon(0.1));
  CHECK(report.seconds() >= static_cast<double>(busiest_link_bytes(report)) / kLinkRate);
}

}  // namespace

TEST_CASE("a route is a shortest chain of links") {
  using exchange::TopologyKind;
  const auto [kind, hops] = GENERATE(table<TopologyKind, int>({{TopologyKind::Ring, 1},
                                                               {TopologyKind::Line, 15},
                                                               {TopologyKind::Ladder, 8},
                                                               {TopologyKind::Torus, 2},
                                                               {TopologyKind::Mesh, 6}}));
  const exchange::Topology topology({.topology = kind, .wire = {kLinkRate}}, 16);
  CHECK(std::ssize(topology.routes(0, 15).front()) == hops);
  for (int pair = 0; pair < 16 * 16; ++pair) {
    for (const exchange::Route& route : topology.routes(pair / 16, pair % 16)) {
      int chip = pair / 16;
      for (const int link : route)
        REQUIRE(topology.source(link) == std::exchange(chip, topology.destination(link)));
      REQUIRE(chip == pair % 16);
    }
  }
}

// The closed forms are those of github.com/jax-ml/scaling-book, sharding.md, with the factor for few chips.
TEST_CASE("large collectives take the time of the closed forms") {
  const auto [topology, chips, axes, ports] =
      GENERATE(table<std::string, int, int, double>({{"ring", 3, 1, 2},
                                                     {"ring", 8, 1, 2},
                                                     {"line", 4, 1, 1},
                                                     {"line", 8, 1, 1},
                                                     {"torus", 16, 2, 4},
                                                     {"torus", 64, 3, 6}}));
  CAPTURE(topology, chips);
  const Settings settings{{"arch.links.axes", std::to_string(std::max(axes, 2))}};
  const double gather = (chips - 1.0) / chips * kLargeBytes / (ports * kLinkRate);
  check_against(time_job(link_job("{op: all_gather}", kLargeElements / chips, topology, chips, settings)),
                gather);
  check_against(time_job(link_job("{op: reduce_scatter}", kLargeElements, topology, chips, settings)),
                gather);
  check_against(time_job(link_job("{op: all_reduce}", kLargeElements, topology, chips, settings)),
                2 * gather);

  const double longest_axis = axes == 1 ? chips : 4;
  const double odd = chips % 2 == 1 ? 1 - 1.0 / (chips * chips) : 1;
  const std::string swap =
      fmt::format("{{op: all_to_all, split_dimension: 0, concat_dimension: 0, split_count: {}}}", chips);
  check_against(time_job(link_job(swap, kLargeElements, topology, chips, settings)),
                odd * kLargeBytes * longest_axis / ((topology == "line" ? 4 : 8) * kLinkRate));
}

TEST_CASE("rings of unequal size keep their links busy together") {
  const sim::Job job =
      link_job("{op: all_gather}", kLargeElements / 32, "torus", 32, {{"arch.links.shape", "[4, 8]"}});
  // Each direction of the long axis carries 7/8 of a quarter, and 7/32 of another.
  CHECK(time_job(job).seconds() ==
        Approx((7.0 / 8 + 7.0 / 32) * kLargeBytes / (4 * kLinkRate)).epsilon(0.03));
}

TEST_CASE("two groups that share a link are slower than two that do not") {
  const auto seconds = [](const std::string& groups) {
    return time_job(link_job("{op: all_reduce, group_assignment: " + groups + "}", kLargeElements, "line", 4))
        .seconds();
  };
  CHECK(seconds("[[0, 2], [1, 3]]") / seconds("[[0, 1], [2, 3]]") == Approx(2).epsilon(0.1));
}

TEST_CASE("the report's rounds and link bytes explain why one algorithm beats another") {
  const auto run = [](const std::string& algorithm, Index elements) {
    return time_job(link_job("{op: all_reduce, algorithm: " + algorithm + "}", elements, "ring", 16));
  };
  const traces::Report ring = run("ring", kLargeElements);
  const traces::Report direct = run("direct", kLargeElements);
  CHECK(ring.collectives.at(0).rounds == 30);
  CHECK(direct.collectives.at(0).rounds == 2);
  CHECK(busiest_link_bytes(ring) == 15 * 4 * kLargeElements / 16);
  CHECK(busiest_link_bytes(direct) == 4 * 4 * kLargeElements);
  for (const traces::Report* report : {&ring, &direct})
    CHECK(report->collectives[0].busiest_link_bytes == busiest_link_bytes(*report));
  CHECK(run("auto", kLargeElements).collectives.at(0).algorithm == "ring");
  CHECK(run("auto", 64).collectives.at(0).algorithm == "direct");
  CHECK(run("direct", 64).cycles.total() < run("ring", 64).cycles.total());
}

TEST_CASE("many collectives finish on a torus with unequal axes and latencies") {
  const std::string layers =
      "{repeat: 20, layers: [{op: all_reduce, algorithm: per_axis}, {op: reduce_scatter}, {op: all_gather}]}";
  const traces::Report report = time_job(link_job(
      layers, 6000, "torus", 60,
      {{"arch.links.shape", "[3, 4, 5]"}, {"arch.links.rung.latency", "7 us"}, {"arch.tiles.count", "8"}}));
  CHECK(report.collectives.size() == 60);
  // Each all-reduce crosses the slow axis at least four times.
  CHECK(report.seconds() > 20 * 4 * 7e-6);
}

TEST_CASE("a simulation that stalls with work left is an error") {
  const sim::Job job = link_job("{op: collective_permute, source_target_pairs: [[0, 1]]}", 8, "ring", 2);
  compiler::Executable executable = compiler::compile(job.model, job.target, {}, false);
  for (tiles::Step& step : executable.stages[0].loaded.program.steps) {
    if (auto* links = std::get_if<tiles::LinkStart>(&step.action)) links->sends.clear();
  }
  sim::Session session(std::move(executable), {});
  CHECK_THROWS_WITH(session.step(), Catch::Contains("stalled with work left: chip 1"));
}

TEST_CASE("traffic spans chips") {
  const auto [pattern, link_bytes] = GENERATE(table<std::string, Bytes>({{"broadcast", 6 * 100},
                                                                         {"gather", 6 * 400},
                                                                         {"scatter", 6 * 400},
                                                                         {"all_to_all", 20 * 1600},
                                                                         {"permutation", 8 * 400}}));
  const traces::Report report =
      time_job(yaml_job("layers: [{op: traffic, tiles: 16, bytes: 100, pattern: " + pattern + "}]\n",
                        "ipu-mk2", {{"arch.tiles.count", "4"}, {"arch.links.topology", "line"}}));
  CHECK(report.chips == 4);
  CHECK(report.traffic.link_bytes == link_bytes);
}

TEST_CASE("the host's link adds the time of inputs and results") {
  const traces::Report report =
      time_job(link_job("{op: relu}", 1000, "ring", 2,
                        {{"arch.links.host.bandwidth", "1 GB/s"}, {"arch.links.host.latency", "1 us"}}));
  CHECK(report.traffic.host_bytes == 2 * 2 * 4000);
  CHECK(report.host_seconds == Approx(2 * (1e-6 + 4e-6)));
}

}  // namespace tilesim::testing
