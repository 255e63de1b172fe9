#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "traces/figures.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using nlohmann::json;

constexpr const char* kSmallModel = R"(format: 1
params: {batch: 4, units: 256}
inputs: {x: {shape: [$batch, 64]}}
layers:
  - {repeat: 4, layers: [{name: dense, op: dense, units: $units, activation: relu}]}
  - {name: loss, op: reduce_mean}
training: {loss: loss, optimizer: adam}
)";

CliResult plan(const std::string& model, std::vector<std::string> options) {
  const TempFolder folder;
  options.insert(options.begin(),
                 {"plan", model, "--json", "--out", folder.path("out"), "--set", "arch.tiles.count=4"});
  return cli(options);
}

/// 0 if it does not fit.
double rate_under(const std::string& model, const Settings& settings) {
  const traces::Report report = run_job(sim::load_job({.model = model, .settings = settings})).report;
  return report.memory.fits ? samples_per_second(report) : 0;
}

}  // namespace

TEST_CASE("plan: the best is within 2% of trying every plan, and its flags give its figures") {
  const TempFolder folder;
  const std::string model = folder.write("model.yaml", kSmallModel);
  double best = 0;
  for (const int replicas : {1, 2, 4}) {
    for (int tensor = 1; replicas * tensor <= 4; tensor *= 2) {
      for (int stages = 1; replicas * tensor * stages <= 4; ++stages) {
        for (int batch = 1; batch * replicas <= 16; batch *= 2) {
          for (const char* sharded : {"false", "true"}) {
            best = std::max(
                best, rate_under(model, {{"arch.tiles.count", "4"},
                                         {"plan.replicas", std::to_string(replicas)},
                                         {"plan.tensor_parallel", std::to_string(tensor)},
                                         {"plan.stages", std::to_string(stages)},
                                         {"plan.shard_optimizer", sharded},
                                         {"model.batch", std::to_string(batch)},
                                         {"plan.micro_batches", std::to_string(16 / batch / replicas)}}));
          }
        }
      }
    }
  }
  const json found = json::parse(plan(model, {"--chips", "4", "--global-batch", "16"}).out).at("best");
  CHECK(best > 0);
  CHECK(found.at("samples") == 16);
  CHECK(found.at("samples_per_second").get<double>() >= 0.98 * best);
  CHECK(rate_under(model, found.at("set").get<Settings>()) ==
        Approx(found.at("samples_per_second").get<double>()));
}

TEST_CASE("plan: it keeps what is set, and a step's bound") {
  const TempFolder folder;
  const std::string model = folder.write("model.yaml", kSmallModel);
  const json found = json::parse(
      plan(model, {"--chips", "4", "--set", "plan.tensor_parallel=2", "--max-seconds", "0.002"}).out);
  REQUIRE_FALSE(found.at("candidates").empty());
  for (const json& candidate : found.at("candidates")) {
    CHECK(candidate.at("set").at("plan.tensor_parallel") == "2");
    CHECK(candidate.at("seconds").get<double>() <= 0.002);
    CHECK(candidate.at("chips").get<int>() <= 4);
  }
}

TEST_CASE("plan: with nothing that fits, it names the fewest chips that would") {
  const TempFolder folder;
  const std::string model = folder.write("model.yaml", kSmallModel);
  const CliResult result = plan(model, {"--chips", "1", "--set", "model.units=320"});
  REQUIRE(result.status == 3);
  const json fewest = json::parse(result.out).at("fewest_chips");
  CHECK_THAT(result.err,
             Contains(fmt::format("the fewest that do are {} chips", fewest.at("chips").get<int>())));
  CHECK(rate_under(model, fewest.at("set").get<Settings>()) > 0);

  CHECK_THAT(plan(model, {"--chips", "2", "--set", "plan.replicas=4"}).err, Contains("need 4 chips, and 2"));
  CHECK_THAT(plan(model, {"--chips", "2", "--global-batch", "7", "--set", "model.batch=2"}).err,
             Contains("global batch of 7"));
  CHECK(plan(model, {}).status == 2);
}

TEST_CASE("run --advise gives the gain that a run with the flag has") {
  const TempFolder folder;
  const json report =
      json::parse(cli({"run", "mnist-mlp", "--advise", "--json", "--out", folder.path()}).out);
  int flags = 0;
  for (const json& limit : report.at("limits")) {
    const std::string flag = limit.at("try");
    if (flag.empty()) continue;
    const json next =
        json::parse(cli({"run", "mnist-mlp", "--set", flag.substr(6), "--json", "--out", folder.path()}).out);
    const double gain =
        next.at("samples_per_second").get<double>() / report.at("samples_per_second").get<double>();
    CHECK(limit.at("gain").get<double>() == Approx(gain));
    CHECK(gain >= 1.01);
    ++flags;
  }
  CHECK(flags > 0);
}

TEST_CASE("no flag is suggested whose gain something else would take away") {
  // Products that wait for their weights; small loads that wait for latency; collectives in each micro-batch.
  const auto [model, arch] = GENERATE(table<std::string, std::string>(
      {{"bert-large", "tpu-v5e"}, {"resnet18", "tpu-v5p"}, {"moe", "tpu-v4"}}));
  const TempFolder folder;
  const json report =
      json::parse(cli({"run", model, "--arch", arch, "--advise", "--json", "--out", folder.path()}).out);
  REQUIRE(!report.at("limits").empty());
  for (const json& limit : report.at("limits")) {
    CAPTURE(model, arch, limit);
    CHECK((limit.at("try").get<std::string>().empty() || limit.at("gain") >= 1.01));
  }
}

TEST_CASE("a sweep runs each point at its best plan, and skips those that are too large") {
  const TempFolder folder;
  const std::string model = folder.write("model.yaml", kSmallModel);
  const std::string sweep = folder.write("sweep.yaml", R"(format: 1
model: model.yaml
best_plan: {chips: 2, global_batch: 4}
vary: {arch.tiles.count: [4, 4000]}
constraints: {area_mm2: {max: 900}}
)");
  const json points =
      json::parse(cli({"sweep", sweep, "--json", "--out", folder.path() + "/out"}).out).at("points");
  const json alone = json::parse(plan(model, {"--chips", "2", "--global-batch", "4"}).out).at("best");
  CHECK(points.at(0).at("figures").at("seconds") == alone.at("seconds"));
  CHECK(points.at(1).at("status") == "skipped");
}

}  // namespace tilesim::testing
