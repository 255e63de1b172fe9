// A better machine is not slower, and no figure is an accident of the planner.
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::sim {
namespace {

using testing::pick;

constexpr double kMostJitter = 1.02;

std::string plan_case(const std::string& name) { return TILESIM_SOURCE_DIR "/tests/compiler/plans/" + name; }

traces::Report report_of(const std::string& model, const std::string& arch, const Settings& settings = {}) {
  const Job job = load_job({.model = model, .arch = arch, .settings = settings});
  return testing::time_model(job.model, job.target);
}

/// The values rise.
void check_scan(const std::string& model, const std::string& arch, const std::string& key,
                const std::vector<std::string>& values, Settings settings = {}) {
  double fewest = std::numeric_limits<double>::infinity();
  for (const std::string& value : values) {
    settings[key] = value;
    CAPTURE(model, arch, key, value);
    const traces::Report report = report_of(model, arch, settings);
    if (std::isinf(fewest) && !report.memory.fits) continue;
    CHECK(report.memory.fits);
    CHECK(static_cast<double>(report.cycles.total()) <= kMostJitter * fewest);
    fewest = std::min(fewest, static_cast<double>(report.cycles.total()));
  }
  CHECK(!std::isinf(fewest));
}

}  // namespace

TEST_CASE("More TCM, tiles or bandwidth is never 2% slower, and never stops a model from fitting") {
  testing::Random random(12);
  const std::array models{"resnet18", "mobilenet-v2", "vit-base", "llama-8b", "lstm-lm", "resnet50"};
  const std::array presets{"hexagon-v73", "tpu-v4", "tpu-v5e", "ipu-mk2"};
  for (int trial = 0; trial < 24; ++trial) {
    const std::string arch = presets[trial % presets.size()];
    const std::string model = arch == "ipu-mk2" ? "resnet18" : models[pick(random, 0, models.size() - 1)];
    const tiles::Target target = testing::preset(arch);
    const std::array<std::pair<std::string, double>, 4> keys{
        {{"arch.memory.tcm.size", static_cast<double>(target.tcm.size) / 4},
         {"arch.tiles.count", target.tiles.count},
         {"arch.memory.main.bandwidth", target.main.bandwidth / 2},
         {"arch.exchange.bytes_per_cycle", target.fabric.bytes_per_cycle}}};
    const auto& [key, base] = keys[trial / presets.size() % keys.size()];
    std::vector<std::string> values;
    for (auto value = static_cast<Index>(base) * pick(random, 100, 300) / 100; values.size() < 5;
         value += 1 + value * pick(random, 1, 12) / 100)
      values.push_back(std::to_string(value));
    check_scan(model, arch, key, values,
               {{"arch.memory.main.size", "32GiB"}, {"arch.exchange.latency_per_hop", "0"}});
  }
}

TEST_CASE("A wide product gains from a larger TCM") {
  check_scan(plan_case("wide-product.yaml"), "tpu-v5e", "arch.memory.tcm.size", {"32MiB", "64MiB", "128MiB"});
}

TEST_CASE("ResNet-18 gains from a larger TCM") {
  check_scan("resnet18", "hexagon-v73", "arch.memory.tcm.size", {"4MiB", "5MiB"});
}

TEST_CASE("What a schedule may keep does not jump with the size of the TCM") {
  check_scan("lstm-lm", "tpu-v4", "arch.memory.tcm.size", {"12578464", "13716714"});
}

TEST_CASE("More room for prefetching is not slower") {
  check_scan("bert-large", "hexagon-v75", "arch.memory.tcm.size", {"9615000", "10MiB"});
}

TEST_CASE("A bias that is loaded after its product does not count as holding up later loads") {
  check_scan("resnet18", "wormhole-n150", "arch.memory.main.bandwidth", {"238GB/s", "260GB/s"},
             {{"arch.exchange.latency_per_hop", "0"}});
}

TEST_CASE("A mesh may leave a part of its last row idle") {
  check_scan("vit-base", "wormhole-n150", "arch.tiles.count", {"32", "35"},
             {{"arch.exchange.latency_per_hop", "0"}});
}

TEST_CASE("The planner expects the time that the machine takes from one strip to the next") {
  const Job job =
      load_job({.model = "resnet18",
                .arch = "tpu-v4",
                .settings = {{"arch.memory.tcm.size", "256KiB"}, {"arch.strip_latency", "5000"}}});
  const compiler::Executable executable = compiler::compile(job.model, job.target, job.request, false);
  const traces::Report report = testing::time_model(job.model, job.target);
  REQUIRE(2 * report.cycles[traces::Activity::Sync] > report.cycles.total());
  CHECK(executable.stages.at(0).expected_cycles == Approx(report.cycles.total()).epsilon(0.02));
}

TEST_CASE("A seventh tile does not slow a transformer") {
  check_scan("vit-base", "tpu-v4", "arch.tiles.count", {"6", "7"});
}

TEST_CASE("What barely fits on some tiles fits on a few more") {
  for (const char* tiles : {"1348", "1356", "1364"}) {
    CAPTURE(tiles);
    CHECK(report_of("resnet50", "ipu-mk2", {{"arch.memory.tcm.size", "96KiB"}, {"arch.tiles.count", tiles}})
              .memory.fits);
  }
}

TEST_CASE("The order of independent layers changes no figure") {
  const testing::TempFolder folder;
  const auto figures = [&](const std::string& head, const std::string& first, const std::string& second,
                           const std::string& tail, const std::string& arch, const Settings& settings) {
    const traces::Report report =
        report_of(folder.write("model.yaml", head + first + second + tail), arch, settings);
    return std::tuple(report.cycles.total(), report.traffic.main_bytes, report.memory.peak_tile_bytes);
  };
  const std::string head =
      "format: 1\ndtype: float16\ninputs: {a: {shape: [1, 128, 128, 32]}, b: {shape: [1, 128, 128, "
      "32]}}\nlayers:\n";
  const std::string small =
      "  - {name: small, op: max_pool2d, inputs: [a], pool_size: 3, strides: 1, padding: same}\n";
  const std::string big =
      "  - {name: big, op: max_pool2d, inputs: [b], pool_size: 41, strides: 1, padding: same}\n";
  const std::string deep =
      "  - {op: conv2d, inputs: [b], filters: 96, kernel_size: 3, padding: same}\n"
      "  - {name: big, op: conv2d, filters: 32, kernel_size: 1}\n";
  const Settings cramped{{"arch.memory.tcm.size", "160KiB"}};
  const std::string both = "outputs: [small, big]\n";
  CHECK(figures(head, small, big, both, "hexagon-v73", cramped) ==
        figures(head, big, small, both, "hexagon-v73", cramped));
  const std::string joined = "  - {op: concatenate, inputs: [small, big], axis: 3}\n";
  for (const char* arch : {"hexagon-v73", "ipu-mk2"})
    CHECK(figures(head, small, deep, joined, arch, {}) == figures(head, deep, small, joined, arch, {}));
}

TEST_CASE("A head of 128,256 words trains at over half the peak rate, from a short program") {
  const traces::Report report = report_of(plan_case("head-train.yaml"), "tpu-v4");
  CHECK(report.memory.fits);
  CHECK(report.steps.size() < 1000);
  // Three products of 2048 x 4096 x 128,256, on 8 arrays of 128 x 128.
  const double at_peak = 3.0 * 2048 * 4096 * 128256 / (8 * 128 * 128);
  CHECK(static_cast<double>(report.cycles.total()) >= at_peak);
  CHECK(static_cast<double>(report.cycles.total()) <= 2 * at_peak);
}

TEST_CASE("An element-wise op overwrites a dying input in main memory") {
  const testing::TempFolder folder;
  const traces::Report report = report_of(folder.write("model.yaml", R"(format: 1
dtype: bfloat16
inputs: {x: {shape: [4096, 128]}}
layers:
  - {name: logits, op: dense, units: 65536, use_bias: false}
  - {name: most, op: reduce_max, axis: 0, keepdims: true}
  - {name: shifted, op: subtract, inputs: [logits, most]}
outputs: [shifted]
)"),
                                          "tpu-v5e");
  constexpr Bytes kLogits = Bytes{4096} * 65536 * 2;
  CHECK(report.memory.main_use.activations >= kLogits);
  CHECK(report.memory.main_use.activations < kLogits + kLogits / 8);
}

TEST_CASE("A model that is far too large for its tiles gets its verdict, and a remedy") {
  const testing::TempFolder folder;
  const testing::CliResult result =
      testing::cli({"run", "resnet18", "--set", "arch.memory.tcm.size=56KiB", "--set",
                    "arch.tiles.count=1023", "--out", folder.path("out")});
  CHECK(result.status == 3);
  CHECK_THAT(result.err, Catch::Contains("does not fit") && Catch::Contains("--set"));
}

}  // namespace tilesim::sim
