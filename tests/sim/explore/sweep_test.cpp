#include <catch2/catch.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/words.hpp"
#include "sim/explore/sweep.hpp"
#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/onnx_writer.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;
using nlohmann::json;
using testing::CliResult;
using Words = std::vector<std::string>;

constexpr const char* kDenseModel = R"(format: 1
params: {batch: 8}
inputs: {x: {shape: [$batch, 256]}}
layers: [{name: fc, op: dense, units: 256}]
)";

/// A folder with model.yaml, in which sweeps run.
struct Bench {
  Bench() { folder.write("model.yaml", kDenseModel); }

  CliResult sweep(const std::string& text, const Words& options = {}, const std::string& out = "out") const {
    Words words{"sweep", folder.write("sweep.yaml", "format: 1\n" + text), "--json", "--out",
                folder.path(out)};
    words.insert(words.end(), options.begin(), options.end());
    return testing::cli(words);
  }

  json points(const std::string& text, const Words& options = {}) const {
    const CliResult result = sweep(text, options);
    INFO(result.err);
    REQUIRE(result.status == 0);
    return json::parse(result.out)["points"];
  }

  Words axis(const std::string& entry) const {
    return read_sweep(folder.write("sweep.yaml", "format: 1\nmodel: model.yaml\nvary: {" + entry + "}"))
        .axes[0]
        .values;
  }

  testing::TempFolder folder;
};

TEST_CASE("a sweep's rows equal runs of their points, with any number of jobs") {
  const Bench bench;
  const std::string text =
      "model: model.yaml\nset: {model.batch: 4}\nvary: {arch.tiles.count: [0, 4, 64], arch.memory.tcm.size: "
      "[16 KiB, 624 KiB]}";
  const json points = bench.points(text, {"--jobs", "1"});
  REQUIRE(bench.sweep(text, {"--jobs", "3"}, "three").status == 0);
  CHECK(bench.folder.read("out/results.csv") == bench.folder.read("three/results.csv"));
  CHECK_THAT(
      bench.folder.read("out/results.csv"),
      Catch::StartsWith("arch.tiles.count,arch.memory.tcm.size,status,cycles,seconds,samples_per_second,"
                        "peak_tile_bytes,chips,energy_joules,area_mm2,pareto,"));
  REQUIRE(points.size() == 6);
  // 256 KiB of weights do not fit four tiles of 16 KiB.
  const Words statuses{"failed", "failed", "does_not_fit", "ok"};
  for (std::size_t row = 0; row < statuses.size(); ++row) CHECK(points[row]["status"] == statuses[row]);
  for (const json& point : points) {
    const Words values = point["values"];
    const CliResult run =
        testing::run_yaml(bench.folder, kDenseModel,
                          {"--set", "model.batch=4", "--set", "arch.tiles.count=" + values[0], "--set",
                           "arch.memory.tcm.size=" + values[1]});
    CHECK(run.status == (point["status"] == "ok" ? 0 : point["status"] == "failed" ? 2 : 3));
    if (run.status == 2) continue;
    const json report = json::parse(run.out);
    CHECK(point["figures"]["cycles"] == report["cycles"]["total"]);
    CHECK(point["figures"]["peak_tile_bytes"] == report["memory"]["peak_tile_bytes"]);
    for (const char* key : {"seconds", "samples_per_second", "chips", "energy_joules", "area_mm2"})
      CHECK(point["figures"][key] == report[key]);
  }
}

TEST_CASE("a sweep runs only the points that it has not finished") {
  const Bench bench;
  const std::string narrow = "model: model.yaml\nvary: {arch.tiles.count: [2, 4]}";
  const std::string wide = "model: model.yaml\nvary: {arch.tiles.count: [2, 3, 4]}";
  CHECK_THAT(bench.sweep(narrow, {"--time-limit", "1e-6"}).out, Contains("passed the time limit"));
  CHECK_THAT(bench.sweep(narrow).err, Contains("2 of 2 points to run"));
  CHECK_THAT(bench.sweep(wide).err, Contains("1 of 3 points to run"));
  const std::string results = bench.folder.read("out/results.csv");

  const Words kept = bench.folder.list("out/points");
  std::filesystem::remove(bench.folder.path("out/points/" + kept.at(0)));
  bench.folder.write("out/points/" + kept.at(1), R"({"status": "o)");
  CHECK_THAT(bench.sweep(wide).err, Contains("2 of 3 points to run"));
  CHECK(bench.folder.read("out/results.csv") == results);

  bench.folder.write("model.yaml", std::string(kDenseModel) + "# A comment.\n");
  CHECK_THAT(bench.sweep(wide + "\nminimize: [watts]").err, Contains("0 of 3 points to run"));
  bench.folder.write("model.yaml", std::string(kDenseModel) + "dtype: float16\n");
  CHECK_THAT(bench.sweep(wide).err, Contains("3 of 3 points to run"));
}

TEST_CASE("a sweep's ranges include both ends, and take units") {
  const Bench bench;
  CHECK(bench.axis("arch.tiles.count: {from: 368, to: 1472, step: 368}") ==
        Words{"368", "736", "1104", "1472"});
  CHECK(bench.axis("model.batch: {from: 1, to: 10, times: 2}") == Words{"1", "2", "4", "8"});
  CHECK(bench.axis("plan.temporary_memory: {from: 0.1, to: 0.3, step: 0.1}") == Words{"0.1", "0.2", "0.3"});
  CHECK(bench.axis("arch.memory.tcm.size: {from: 512 KiB, to: 1 MiB, step: 256 KiB}") ==
        Words{"512 KiB", "768 KiB", "1 MiB"});
}

TEST_CASE("a sweep's sample follows its seed, and a larger one holds the smaller") {
  const Bench bench;
  const auto drawn = [&](int sample, int seed) {
    std::set<Words> values;
    const std::string text = fmt::format(
        "format: 1\nmodel: model.yaml\nsample: {}\nseed: {}\n"
        "vary: {{model.batch: {{from: 1, to: 1000}}, arch.tiles.count: {{from: 1, to: 1000}}}}",
        sample, seed);
    for (const traces::SweepRow& row : list_rows(read_sweep(bench.folder.write("sweep.yaml", text))))
      values.insert(row.values);
    return values;
  };
  CHECK(drawn(10, 1).size() == 10);
  CHECK(drawn(10, 1) != drawn(10, 2));
  CHECK(std::ranges::includes(drawn(20, 1), drawn(10, 1)));
}

TEST_CASE(
    "a sweep marks the Pareto front within its constraints, and the prices that would change its winner") {
  const Bench bench;
  const Sweep sweep = read_sweep(bench.folder.write(
      "sweep.yaml",
      "format: 1\nmodel: model.yaml\nvary: {model.batch: [1]}\nconstraints: {area_mm2: {max: 100}}"));
  const auto row = [](Index samples, double sram, double logic,
                      traces::PointStatus status = traces::PointStatus::Ok) {
    return traces::SweepRow{.outcome = {.status = status,
                                        .chips = 1,
                                        .seconds = 1,
                                        .samples = samples,
                                        .estimates = {.area_parts = {sram, logic}}}};
  };
  const traces::SweepResults results =
      judge(sweep, {row(10, 20, 10), row(9, 30, 10), row(20, 80, 10), row(30, 110, 100),
                    row(40, 1, 1, traces::PointStatus::DoesNotFit)});
  std::vector<bool> front;
  for (const traces::SweepRow& judged : results.rows) front.push_back(judged.pareto);
  CHECK(front == std::vector{true, false, true, false, false});
  CHECK(results.models[0].winner == 2);
  // Only 1.3 x 80 + 10 crosses the limit.
  REQUIRE(results.models[0].upsets.size() == 1);
  CHECK_THAT(results.models[0].upsets[0].price, Contains("sram"));
  CHECK(results.models[0].upsets[0].factor == 1.3);
  CHECK(results.models[0].upsets[0].winner == 0);
}

TEST_CASE("a bad sweep is refused before any point runs") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"vary: {arch.tiles.cuont: [1]}", "count"},
      {"vary: {arch.tiles.cuont: {from: 1, to: 2}}", "count"},
      {"vary: {model.bacth: [1]}", "batch"},
      {"vary: {plan.replica: [1]}", "replicas"},
      {"vary: {layers.fd.units: [1]}", "fc"},
      {"vary: {tiles.count: [1]}", "sweep.yaml:3"},
      {"vary: {model.batch: []}", "empty"},
      {"vary: {model.batch: {from: 4, to: 2}}", "empty"},
      {"vary: {model.batch: {from: 1, to: 2, step: 0}}", "above 0"},
      {"vary: {model.batch: {from: 1, to: 1e9}}", "more than 100000"},
      {"vary: {model.batch: {from: 1, to: 1000}, arch.tiles.count: {from: 1, to: 1000}}", "sample"},
      {"vary: {model.batch: [1, 1]}", "twice"},
      {"vary: {arch: [ipu-mk3]}", "ipu-mk"},
      {"vary: {}", "names no key"},
      {"vary: {model.batch: [1]}\nmaximize: [sample_per_second]", "samples_per_second"},
      {"vary: {model.batch: [1]}\nconstraints: {area_mm2: {min: 2, max: 1}}", "above 'max'"},
      {"vary: {model.batch: [1]}\nshapes: {y: [1, 256]}", "'y'"},
      {"vary: {model.batch: [1]}\nop_packages: [absent.so]", "absent.so"},
  }));
  CAPTURE(text);
  const Bench bench;
  const CliResult result = bench.sweep("model: model.yaml\n" + text);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(message));
  CHECK(bench.folder.list() == Words{"model.yaml", "sweep.yaml"});
}

TEST_CASE("a sweep follows a quiet, held job to another cluster, and waits for late results") {
  const Bench bench;
  // Stand-ins for Slurm: the job is held for one look, and its result appears a second after it has ended.
  const std::map<std::string, std::string> commands{
      {"scontrol", "echo 'MaxArraySize = 10'"},
      {"sbatch", R"([ "$1" = --version ] || for script; do echo "$script" > "$here/held"; done)"},
      {"squeue", R"sh(case "$*$SQUEUE_PARTITION" in *--clusters=far) ;; *) exit 0 ;; esac
echo 'CLUSTER: far'
case "$*" in *--states=all*) echo '42;COMPLETED;None'; exit 0 ;; esac
[ -f "$here/held" ] || exit 0
echo '42;PENDING;JobHeldAdmin'
queue=$(dirname "$(cat "$here/held")")/queue.json
rm "$here/held"
(sleep 1.5; )sh" TILESIM_BUILD_DIR R"(/tilesim sweep-task "$queue" 0) >/dev/null 2>&1 &)"}};
  for (const auto& [name, script] : commands)
    std::filesystem::permissions(
        bench.folder.write("bin/" + name, "#!/bin/sh\nhere=$(dirname \"$0\")\n" + script + "\n"),
        std::filesystem::perms::owner_all);
  const std::string path = std::getenv("PATH");
  setenv("PATH", (bench.folder.path("bin") + ":" + path).c_str(), 1);
  setenv("SQUEUE_PARTITION", "other", 1);
  const CliResult result = bench.sweep("model: model.yaml\nvary: {arch.tiles.count: [2]}",
                                       {"--slurm", "--sbatch", "clusters=far", "--sbatch", "quiet"});
  unsetenv("SQUEUE_PARTITION");
  setenv("PATH", path.c_str(), 1);
  CHECK(result.status == 0);
  CHECK_THAT(result.err, Contains("job 42 is waiting, for the reason JobHeldAdmin"));
}

TEST_CASE("a sweep names a missing sbatch, and keeps its results") {
  const Bench bench;
  const std::string text = "model: model.yaml\nvary: {arch.tiles.count: [2]}";
  REQUIRE(bench.sweep(text).status == 0);
  const std::string results = bench.folder.read("out/results.csv");
  const std::string path = std::getenv("PATH");
  setenv("PATH", bench.folder.path().c_str(), 1);
  const CliResult result = bench.sweep(text, {"--slurm"});
  setenv("PATH", path.c_str(), 1);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains("needs sbatch"));
  CHECK(bench.folder.read("out/results.csv") == results);
}

TEST_CASE("names stay text in a sweep's table, page and commands") {
  const Bench bench;
  bench.folder.write("a;b.yaml", kDenseModel);
  const json points = bench.points(
      "name: </script>\nmodels: [{name: =1+1, model: a;b.yaml}, {name: '</script>,\"', model: "
      "model.yaml}]\n"
      "vary: {arch.tiles.count: [2]}");
  CHECK_THAT(points[0]["command"], Contains("tilesim run '") && Contains("/a;b.yaml' "));
  CHECK_THAT(bench.folder.read("out/results.csv"),
             Contains("\n'=1+1,2,ok,") && Contains("\n\"</script>,\"\"\",2,ok,"));
  const auto closing_tags = [](std::string_view page) {
    int count = 0;
    for (auto at = page.find("</script"); at != std::string_view::npos; at = page.find("</script", at + 1))
      ++count;
    return count;
  };
  REQUIRE(bench.sweep("model: model.yaml\nvary: {arch.tiles.count: [2]}", {}, "plain").status == 0);
  CHECK(closing_tags(bench.folder.read("out/report.html")) ==
        closing_tags(bench.folder.read("plain/report.html")));
}

TEST_CASE("a sweep takes imported models, each with its own shapes") {
  namespace onnx = testing::onnx;
  const Bench bench;
  bench.folder.write("a.onnx", onnx::model(onnx::input("x", {"N", "8"}) + onnx::node("Relu", {"x"}, {"y"}) +
                                           onnx::output("y")));
  bench.folder.write("b.pbtxt", R"(
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Relu" input: "x" })");
  bench.folder.write("c.json", R"({"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [null, 8]}},
      {"class_name": "Dense", "config": {"name": "y", "units": 4}}]}})");
  const json points = bench.points(
      "shapes: {x: [2, 8]}\nvary: {arch.tiles.count: [2]}\n"
      "models: [a.onnx, {model: b.pbtxt, shapes: {x: 3x8}}, {model: c.json, shapes: {x: [4, 8]}}]");
  REQUIRE(points.size() == 3);
  for (int model = 0; model < 3; ++model) {
    const json& figures = points[model]["figures"];
    CHECK(figures["samples_per_second"].get<double>() * figures["seconds"].get<double>() ==
          Approx(model + 2));
    CHECK_THAT(points[model]["command"], Contains(fmt::format("--shape x={}x8", model + 2)));
  }
}

TEST_CASE("a sweep passes op packages on to its points") {
  const Bench bench;
  const std::string package = TILESIM_BUILD_DIR "/tests/packages/libexample_ops.so";
  const std::string text =
      "model: " TILESIM_SOURCE_DIR "/examples/op-package/pyramid.yaml\nvary: {arch: [hexagon-v73]}";
  CHECK(bench.sweep(text).status == 2);
  const json given = bench.points(text, {"--op-package", package});
  CHECK(given[0]["status"] == "ok");
  CHECK_THAT(given[0]["command"], Contains("--op-package") && Contains(package));
  CHECK(bench.points(fmt::format("{}\nop_packages: ['{}']", text, package)) == given);
}

TEST_CASE("ipu-mk2 has its published area and shares, and draws 150 to 300 W on a large matmul") {
  const testing::TempFolder folder;
  const std::string model = folder.write("model.yaml",
                                         "format: 1\ndtype: float16\ninputs: {a: [4096, 4096], b: [4096, "
                                         "4096]}\nlayers: [{op: matmul, inputs: [a, b]}]");
  const traces::Report report = run_job(load_job({.model = model})).report;
  REQUIRE(report.memory.fits);
  const traces::Estimates& estimates = report.findings.estimates;
  // Knowles, Hot Chips 2021: SRAM, tile logic, the fabric and the rest.
  constexpr std::array kShares{0.49, 0.26, 0.09, 0.16};
  for (std::size_t part = 0; part < kShares.size(); ++part)
    CHECK(estimates.area_parts[part] == Approx(823 * kShares[part]).epsilon(0.002));
  CHECK(estimates.energy_joules() / report.seconds() == Approx(225).margin(75));
}

TEST_CASE("the largest batch fits, while the next does not") {
  const testing::TempFolder folder;
  const CliResult largest =
      testing::run_yaml(folder, kDenseModel, {"--set", "arch.tiles.count=2", "--largest", "model.batch"});
  REQUIRE(largest.status == 0);
  const int batch = std::stoi(json::parse(largest.out)["settings"]["model.batch"].get<std::string>());
  const CliResult next =
      testing::run_yaml(folder, kDenseModel,
                        {"--set", "arch.tiles.count=2", "--set", fmt::format("model.batch={}", batch + 1)});
  CHECK(next.status == 3);
}

}  // namespace
}  // namespace tilesim::sim
