#include "tests/support/cli.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "base/yaml/files.hpp"
#include "frontends/npy.hpp"
#include "sim/cli/progress.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;
using nlohmann::json;
using testing::cli;
using testing::CliResult;
using testing::run_yaml;
using testing::TempFolder;

constexpr const char* kSmallModel = R"(format: 1
params: {batch: 1}
inputs: {x: {shape: [$batch, 2]}}
layers: [{name: ../fc, op: dense, units: 2, use_bias: false}]
)";

json parsed_output(const CliResult& result) {
  INFO(result.err);
  REQUIRE(result.status == 0);
  return json::parse(result.out);
}

std::string write_floats(const TempFolder& folder, const std::string& name, const Dims& shape,
                         const std::vector<float>& values) {
  return folder.write(
      name, frontends::encode_npy(memory::HostTensor::from_floats(memory::DType::Float32, shape, values)));
}

TEST_CASE("run computes from feeds, and writes the fetched tensor inside the output folder") {
  const TempFolder folder;
  const std::string flag = GENERATE("--feed", "--const");
  const json report = parsed_output(
      run_yaml(folder, kSmallModel,
               {"--feed", "x=" + write_floats(folder, "x.npy", {1, 2}, {1, 2}), flag,
                "../fc/kernel=" + write_floats(folder, "w.npy", {2, 2}, {3, 4, 5, 6}), "--fetch", "../fc"}));
  CHECK(frontends::read_npy(folder.path("out/" + report["values"]["../fc"].get<std::string>())).floats() ==
        std::vector<float>{13, 16});
  CHECK(report["parameters"] == 4);
  CHECK(report["flops"] == 8);
  CHECK(report["seconds"].get<double>() == Approx(report["cycles"]["total"].get<double>() / 1.33e9));
  CHECK(json::parse(folder.read("out/report.json")) == report);
}

TEST_CASE("what would mislead is said: a feed beyond float16, unequal batches, a full main memory") {
  const TempFolder folder;
  const std::string feed = "x=" + write_floats(folder, "x.npy", {1, 2}, {65504, 70000});
  const CliResult overflowing =
      run_yaml(folder, kSmallModel, {"--feed", feed, "--set", "plan.dtype=float16"});
  CHECK(overflowing.status == 2);
  CHECK_THAT(overflowing.err, Contains("element 1 is 70000"));
  CHECK_THAT(
      run_yaml(folder, "format: 1\ninputs: {w: [16, 4], x: [8, 16]}\nlayers: [{op: matmul, inputs: [x, w]}]")
          .err,
      Contains("samples are counted along the first axis of 'w'"));
  CHECK_THAT(cli({"run", "resnet18", "--arch", "hexagon-v73", "--set", "arch.memory.main.size=1MiB", "--out",
                  folder.path("out")})
                 .out,
             Contains("NO: main memory needs"));
}

TEST_CASE("the same command gives the same files") {
  const TempFolder first;
  const TempFolder second;
  for (const TempFolder* folder : {&first, &second}) {
    parsed_output(run_yaml(*folder, kSmallModel,
                           {"--vcd", "--trace-tiles", "0,2-3", "--fetch", "../fc", "--seed", "3"}));
  }
  CHECK(first.list("out") == std::vector<std::string>{".tilesim-files", "layers.csv", "liveness.csv",
                                                      "report.html", "report.json", "tiles.csv", "trace.json",
                                                      "trace.vcd", "value-.._fc.npy"});
  for (const std::string& name : first.list("out"))
    CHECK(first.read("out/" + name) == second.read("out/" + name));
  CHECK(first.read("out/trace.vcd").starts_with("$version"));
  CHECK(json::accept(first.read("out/trace.json")));
}

TEST_CASE("a model that does not fit exits 3, with its report and what to try") {
  const TempFolder folder;
  const CliResult result =
      run_yaml(folder, kSmallModel, {"--set", "model.batch=1e6", "--set", "arch.tiles.count=2"});
  CHECK(result.status == 3);
  CHECK_THAT(result.err,
             Contains("does not fit") && Contains("at step") && Contains("largest") && Contains("--set"));
  CHECK(json::parse(folder.read("out/report.json"))["memory"]["fits"] == false);
}

TEST_CASE("bad usage exits 2 with the cause, and leaves no output") {
  const TempFolder folder;
  const auto refusal = [](const CliResult& result) {
    CHECK(result.status == 2);
    CHECK(result.out.empty());
    return result.err;
  };
  const auto with = [&](const std::vector<std::string>& options) {
    return refusal(run_yaml(folder, kSmallModel, options));
  };
  CHECK_THAT(refusal(cli({"inspcet"})), Contains("mean 'inspect'"));
  CHECK_THAT(refusal(cli({"run"})), Contains("MODEL is missing"));
  CHECK_THAT(refusal(cli({"run", folder.path("absent.yaml")})), Contains("absent.yaml"));
  CHECK_THAT(refusal(cli({"compare", folder.path(), folder.path()})), Contains("report.json"));
  CHECK_THAT(with({"--feed", "x=" + folder.write("x.npy", "1,2")}), Contains("not a .npy file"));
  CHECK_THAT(with({"--vlaues"}), Contains("'--values'"));
  CHECK_THAT(with({"--set", "model.batch"}), Contains("NAME=VALUE"));
  CHECK_THAT(with({"--shape", "y=1x2"}), Contains("mean 'x'"));
  CHECK_THAT(with({"--trace-tiles", "1472"}), Contains("0 to 1471"));
  CHECK_THAT(with({"--fetch", "../fd"}), Contains("mean '../fc'"));
  CHECK_THAT(with({"--feed", "x=" + write_floats(folder, "x.npy", {3}, {1, 2, 3})}),
             Contains("[3]") && Contains("[1, 2]"));
  CHECK(folder.list() == std::vector<std::string>{"model.yaml", "x.npy"});
}

TEST_CASE("compare takes a report under any name") {
  const TempFolder folder;
  const std::string saved = folder.write("saved.JSON", "\xEF\xBB\xBF" + run_yaml(folder, kSmallModel).out);
  const json comparison =
      parsed_output(cli({"compare", saved, folder.path("out"), "--json", "--out", folder.path("both")}));
  CHECK(comparison["totals"][0]["ratio"] == 1);
}

TEST_CASE("compare gives B over A") {
  const TempFolder a;
  const TempFolder b;
  parsed_output(run_yaml(a, kSmallModel));
  parsed_output(run_yaml(b, kSmallModel, {"--set", "model.batch=4"}));
  const json totals = parsed_output(cli({"compare", a.path("out"), b.path("out"), "--json"}))["totals"];
  const json flops{{"name", "flops"}, {"a", 8}, {"b", 32}, {"ratio", 4}};
  CHECK(std::count(totals.begin(), totals.end(), flops) == 1);
  CHECK_THAT(cli({"compare", a.path("out"), b.path("out")}).out,
             Contains("model.batch=4") && Contains("4.000"));
}

TEST_CASE("inspect lists unsupported ops and exits 0") {
  const TempFolder folder;
  const std::string path =
      folder.write("m.yaml", "format: 1\ninputs: {x: [1, 2]}\nlayers: [{op: dense, units: 3}, {op: odd}]");
  const json summary = parsed_output(cli({"inspect", path, "--json"}));
  CHECK(summary["parameters"] == 9);
  CHECK(summary["unsupported_ops"] == json::array({"odd"}));
}

TEST_CASE("what list --arch prints is an architecture file of the same machine") {
  const TempFolder folder;
  for (const std::string& preset : shelf_names(kPresets)) {
    const std::string listing = cli({"list", "--arch", preset}).out;
    CHECK_THAT(listing, Contains("memory.tcm.size: "));
    CHECK(cli({"list", "--arch", folder.write("copy.yaml", listing)}).out == listing);
  }
  CHECK_THAT(cli({"list"}).out, Contains("ipu-bow") && Contains("resnet50") && Contains("kernel_size"));
}

TEST_CASE("every bundled model runs") {
  const TempFolder folder;
  for (const std::string& model : shelf_names(kBundledModels)) {
    const bool needs_a_pod = model == "llama-70b" || model == "llama-8b-train" || model == "mixtral-8x7b";
    const CliResult result = cli({"run", model, "--out", folder.path(), "--set", "arch.memory.tcm.size=64MiB",
                                  "--set", needs_a_pod ? "model.depth=1" : "arch.chips=0"});
    INFO(model << ": " << result.err);
    CHECK(result.status == 0);
  }
}

TEST_CASE("progress only moves forward, however often the work starts again") {
  std::vector<double> shown;
  Console console;
  console.progress = [&](const std::string& /*task*/, double done) { shown.push_back(done); };
  ProgressBar bar(console);
  const auto progress = bar.over_attempts();
  for (const double done : {0.0, 0.5, 1.0, 0.1, 0.9, 0.2, 1.0}) progress("planning", done);
  CHECK(std::ranges::adjacent_find(shown, std::greater_equal()) == shown.end());
  CHECK(shown.back() < 1);
}

TEST_CASE("progress shows only on a terminal, and is erased") {
  const bool is_terminal = GENERATE(false, true);
  std::string shown;
  const Console console{nullptr, [&](std::string_view text) { shown += text; }, is_terminal};
  ProgressBar(console, std::chrono::milliseconds(0)).show("planning", 0.5);
  CHECK(shown == (is_terminal ? "\r\x1b[K[############            ]  50% planning\r\x1b[K" : ""));
}

}  // namespace
}  // namespace tilesim::sim
