#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/cli.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;

constexpr const char* kDense =
    "format: 1\ndtype: float16\ninputs: {x: [64, 64]}\nlayers: [{op: dense, units: 64}]";

/// Of a dense layer.
std::string report_key(const std::string& key, const std::vector<std::string>& options) {
  const testing::CliResult result = testing::run_yaml(testing::TempFolder(), kDense, options);
  INFO(result.err);
  return nlohmann::json::parse(result.out)[key].dump();
}

}  // namespace

TEST_CASE("A run says when the matrix unit lacks its type") {
  CHECK_THAT(report_key("notes", {"--set", "plan.dtype=int8"}),
             Contains("has no int8 mode, and stays unused"));
  CHECK_THAT(report_key("notes", {"--set", "plan.weight_dtype=int8", "--set",
                                  "arch.tiles.matrix.modes=[{input: int8, partials: int32, block_in: 8, "
                                  "block_out: 8, row_cycles: 1}]"}),
             Contains("has no float16 mode") && Contains("plan.dtype=int8"));
  CHECK(report_key("notes", {}) == "[]");
}

TEST_CASE("A run says which parts an architecture file leaves absent or free") {
  const testing::TempFolder folder;
  const std::string chip =
      folder.write("chip.yaml", "format: 1\nclock: 1 GHz\ntiles.count: 16\nmemory.tcm.size: 8 MiB");
  CHECK_THAT(report_key("notes", {"--arch", chip}),
             Contains("no matrix unit") && Contains("no main memory") && Contains("barriers are free"));
  CHECK_THAT(report_key("notes", {"--arch", chip, "--set", "arch.exchange={sync_latency: 0}"}),
             !Contains("barriers"));
}

TEST_CASE("A run says which chips and which changed keys it does not use") {
  CHECK_THAT(report_key("notes", {"--arch", "tpu-v5e", "--set", "arch.chips=8"}),
             Contains("7 of the 8 chips are unused") && Contains("plan.replicas=8"));
  const auto [arch, setting, is_idle] = GENERATE(table<std::string, std::string, bool>({
      {"ipu-mk2", "arch.memory.main.bandwidth=1GB/s", true},
      {"ipu-mk2", "arch.links={bandwidth: 1GB/s}", true},
      {"ipu-mk2", "arch.exchange.latency=9", false},
      {"hexagon-v75", "arch.exchange.latency=9", true},
      {"hexagon-v75", "arch.memory.main.bandwidth=1GB/s", false},
  }));
  CHECK(Contains("has no effect").match(report_key("notes", {"--arch", arch, "--set", setting})) == is_idle);
}

TEST_CASE("Reserved bytes are named as the cause of an overflow") {
  CHECK_THAT(report_key("limits", {"--set", "arch.memory.tcm.reserved=623KiB"}), Contains("reserved bytes"));
}

TEST_CASE("A report gives the error of rows like its run, and names what none of them covers") {
  const testing::TempFolder folder;
  const std::string chip = folder.write("chip.yaml", R"(format: 1
extends: tpu-v5e
evidence:
  - {set: sums, work: vector, error_percent: 3}
  - {set: layers, work: products, dtypes: [float16], error_percent: 7}
)");
  CHECK_THAT(report_key("validation", {"--arch", chip}),
             Contains("7% (layers)") && !Contains("sums") && !Contains("covers"));
  CHECK_THAT(report_key("validation", {"--arch", chip, "--set", "plan.weight_dtype=int4", "--set",
                                       "plan.replicas=4", "--set", "plan.dtype=float32"}),
             Contains("covers float32 arithmetic, int4 weights, a pod of 4 chips"));
  CHECK_THAT(report_key("validation", {"--arch", "hexagon-v75"}),
             Contains("No measured row resembles this run"));
}

}  // namespace tilesim::sim
