#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::kernels {
namespace {

using Catch::Contains;
using testing::largest_error;

std::string package_path(const std::string& name) {
  return TILESIM_BUILD_DIR "/tests/packages/lib" + name + ".so";
}

sim::Job package_job(const std::string& package, const std::string& model, const std::string& arch,
                     Settings settings = {}) {
  const testing::TempFolder folder;
  return sim::load_job({.model = folder.write("model.yaml", "format: 1\n" + model),
                        .arch = arch,
                        .settings = std::move(settings),
                        .request = {{"y"}},
                        .op_packages = {package_path(package)}});
}

std::vector<double> feed_randomly(sim::Job& job, const std::string& name) {
  testing::Random random(job.feeds.size());
  return (job.feeds[name] = testing::random_tensor(random, job.model.graph.get(name).type())).doubles();
}

struct PackageMachine {
  std::string arch;
  Settings settings;
};

std::vector<PackageMachine> package_machines() {
  return {{"ipu-mk2", {{"arch.tiles.count", "23"}}},
          {"hexagon-v73", {}},
          {"hexagon-v73", {{"plan.placement", "main"}}},
          {"hexagon-v73", {{"plan.placement", "tcm"}}},
          {"hexagon-v73", {{"arch.tiles.vector.main_bandwidth", "0"}}},
          {"hexagon-v73", {{"arch.memory.tcm.size", "32 KiB"}, {"arch.tiles.vector.main_bandwidth", "0"}}},
          {"hexagon-v73", {{"arch.memory.tcm.size", "32 KiB"}}}};
}

TEST_CASE("a package's op with a halo is right on tiles, in strips, in both layouts and in main memory") {
  const PackageMachine machine = GENERATE(from_range(package_machines()));
  const std::string dtype = GENERATE("float32", "float16");
  CAPTURE(machine.arch, machine.settings, dtype);
  sim::Job job = package_job(
      "checks",
      "dtype: " + dtype +
          "\ninputs: {x: {shape: [2, 41, 10, 20]}}\nlayers: [{name: y, op: 'Checks::RowDifference'}]",
      machine.arch, machine.settings);
  const std::vector<double> x = feed_randomly(job, "x");
  std::vector<double> want = x;
  for (std::size_t i = 0; i < x.size(); ++i) want[i] -= i / 200 % 41 > 0 ? x[i - 200] : 0;
  const sim::JobResult result = run_job(std::move(job));
  REQUIRE(result.report.memory.fits);
  CHECK(largest_error(result.tensors.values.at("y"), want) == 0);
}

TEST_CASE("a Crouton tensor's bytes are in Crouton order") {
  // Element (1, 8, 13, 40) of 2 x 9 x 20 x 50 lies in chunk 73 at offset 40, and a chunk holds 512.
  sim::Job job = package_job("checks",
                             "inputs: {x: {shape: [2, 9, 20, 50], dtype: int32}}\nlayers: [{name: y, op: "
                             "'Checks::Peek', offset: 37416}]",
                             GENERATE("hexagon-v73", "ipu-mk2"));
  std::vector<double> numbers(18000);
  std::iota(numbers.begin(), numbers.end(), 0);
  job.feeds["x"] = HostTensor::from_doubles(DType::Int32, {2, 9, 20, 50}, numbers);
  job.request.fetches.emplace_back("y:1");
  const sim::NamedTensors values = run_job(std::move(job)).tensors.values;
  CHECK(values.at("y").doubles() == std::vector<double>{((9 + 8) * 20 + 13) * 50 + 40});
  CHECK(values.at("y:1").doubles() == std::vector<double>{17999});
}

TEST_CASE("the example's rule applies, with the values and gradients of what it replaces") {
  const PackageMachine machine = GENERATE(from_range(package_machines()));
  CAPTURE(machine.arch, machine.settings);
  sim::Job job = package_job("example_ops", R"(inputs: {a: {shape: [70, 90]}, b: {shape: [70, 90]}}
layers: [{name: s, op: silu, inputs: [a]}, {name: y, op: multiply, inputs: [b, s]}, {name: loss, op: reduce_sum}])",
                             machine.arch, machine.settings);
  const std::vector<double> a = feed_randomly(job, "a");
  const std::vector<double> b = feed_randomly(job, "b");
  job.request.loss = "loss";
  job.request.gradients = {"a", "b"};
  std::vector<double> y;
  std::vector<double> da;
  std::vector<double> db;
  const auto swish = [](double x) { return x / (1 + std::exp(-x)); };
  for (std::size_t i = 0; i < a.size(); ++i) {
    y.push_back(swish(a[i]) * b[i]);
    da.push_back((swish(a[i] + 1e-5) - swish(a[i] - 1e-5)) / 2e-5 * b[i]);
    db.push_back(swish(a[i]));
  }
  const sim::JobResult result = run_job(std::move(job));
  REQUIRE(result.report.memory.fits);
  REQUIRE(result.report.decisions.rewrites.size() == 1);
  CHECK(result.report.decisions.rewrites[0].origin == "Example");
  CHECK(largest_error(result.tensors.values.at("y"), y) < 1e-6);
  CHECK(largest_error(result.tensors.gradients.at("a"), da) < 1e-6);
  CHECK(largest_error(result.tensors.gradients.at("b"), db) < 1e-6);
}

TEST_CASE("a package's rules warn, and a pattern does not match an op with other arguments") {
  const auto rewrites = [](const std::string& relu) {
    const traces::Report report =
        run_job(package_job("checks",
                            "inputs: {x: {shape: [8]}}\nlayers: [{op: abs}, {name: y, op: " + relu + "}]",
                            "hexagon-v73"))
            .report;
    CHECK_THAT(report.notes.at(0), Contains("write DEF_PACKAGE_OPTIMIZATION") && Contains("package.cpp:"));
    CHECK_THAT(report.notes.at(1), Contains("flat_to_vtcm") && Contains("write Tcm(...)"));
    return std::ranges::count_if(report.decisions.rewrites,
                                 [](const traces::Rewrite& rewrite) { return rewrite.rule != "fuse_chain"; });
  };
  CHECK(rewrites("relu") == 1);
  CHECK(rewrites("relu, max_value: 6") == 0);
}

TEST_CASE("a faulty package is refused by name") {
  const auto [package, layer, words] = GENERATE(table<std::string, std::string, std::string>({
      {"absent", "abs", "libabsent.so': it does not load"},
      {"other_version", "abs", "libother_version.so': it was built for version 9999"},
      {"no_cost", "abs", "the op 'Zero': zero: it has no cost"},
      {"checks", "sinh", "rewrite for ever: 'sinh(x) to sinh(x), at package.cpp"},
      {"checks", "'Checks::Overrun'", "Checks::Overrun overrun: it reaches element 8"},
      {"checks", "'Checks::Peek'", "Checks::Peek has no implementation from float32[8]"},
  }));
  const testing::TempFolder folder;
  const testing::CliResult result =
      testing::run_yaml(folder, "format: 1\ninputs: {x: {shape: [8]}}\nlayers: [{op: " + layer + "}]",
                        {"--op-package", package_path(package), "--values", "--arch", "hexagon-v73"});
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(words));
}

struct ProgramRun {
  int status = 0;
  nlohmann::json report;
  std::string messages;
};

/// In a process of its own, since the example's variants share a name.
ProgramRun run_pyramid(const std::string& package, const std::string& tcm,
                       const std::string& program = "tilesim") {
  const testing::TempFolder folder;
  const int status = std::system(
      fmt::format("'{}/{}' run '{}/examples/op-package/pyramid.yaml' --arch hexagon-v73 --op-package '{}' "
                  "--set arch.memory.tcm.size={} --fetch third --out '{}' >/dev/null 2>'{}'",
                  TILESIM_BUILD_DIR, program, TILESIM_SOURCE_DIR, package_path(package), tcm,
                  folder.path("out"), folder.path("messages"))
          .c_str());
  ProgramRun run{WEXITSTATUS(status), nlohmann::json::parse(folder.read("out/report.json")),
                 folder.read("messages")};
  if (run.status == 0) run.report["third"] = std::hash<std::string>()(folder.read("out/value-third.npy"));
  return run;
}

TEST_CASE("the example shows the guidance at work") {
  const auto cycles = [](const ProgramRun& run) { return run.report.at("cycles").at("total").get<Cycles>(); };
  for (const std::string tcm : {"8MiB", "1MiB"}) {
    CAPTURE(tcm);
    const ProgramRun all = run_pyramid("example_ops", tcm);
    const ProgramRun unconstrained = run_pyramid("warp_no_properties", tcm);
    const ProgramRun tcm_only = run_pyramid("warp_tcm_only", tcm);
    REQUIRE(all.status == 0);
    REQUIRE(unconstrained.status == 0);
    CHECK(cycles(all) < cycles(unconstrained));
    CHECK(all.report.at("third") == unconstrained.report.at("third"));
    if (tcm == "8MiB") {
      CHECK(cycles(all) <= cycles(tcm_only));
    } else {
      CHECK(tcm_only.status == 3);
      CHECK_THAT(tcm_only.messages, Contains("Example::Warp") && Contains("PlainFloat16Tensor_TCM"));
    }
  }
}

TEST_CASE("a user's own TLM target changes the time and keeps the values") {
  const ProgramRun ours = run_pyramid("example_ops", "1MiB");
  const ProgramRun refreshing = run_pyramid("example_ops", "1MiB", "tests/refreshing_dram");
  CHECK(refreshing.report.at("third") == ours.report.at("third"));
  CHECK(refreshing.report.at("cycles").at("total") > ours.report.at("cycles").at("total"));
}

TEST_CASE("the example's shared bus changes the time and keeps the values") {
  const ProgramRun ours = run_pyramid("example_ops", "1MiB");
  const ProgramRun on_bus =
      run_pyramid("example_ops", "1MiB --set arch.exchange.bytes_per_cycle=8", "tests/shared_bus");
  CHECK(on_bus.report.at("third") == ours.report.at("third"));
  CHECK(on_bus.report.at("cycles").at("total") > ours.report.at("cycles").at("total"));
}

TEST_CASE("the vector unit's port needs no TCM, and its bytes take their time") {
  const traces::Report report = run_job(package_job("example_ops", R"(dtype: float16
inputs: {image: {shape: [1, 64, 64, 32]}, flow: {shape: [1, 64, 64, 2]}}
layers: [{name: y, op: 'Example::Warp', inputs: [image, flow]}])",
                                                    "hexagon-v73",
                                                    {{"arch.memory.tcm.size", "4 KiB"},
                                                     {"arch.clock", "1 GHz"},
                                                     {"arch.launch_latency", "0"},
                                                     {"arch.dispatch_latency", "0"},
                                                     {"arch.tiles.vector.main_bandwidth", "2 GB/s"},
                                                     {"arch.memory.main.latency", "100"}}))
                                    .report;
  constexpr Bytes kBytes = 64 * 64 * (32 + 2 + 32) * 2;
  CHECK(report.memory.fits);
  CHECK(report.traffic.main_bytes == kBytes);
  CHECK(report.cycles.total() == kBytes / 2 + 100);
}

}  // namespace
}  // namespace tilesim::kernels
