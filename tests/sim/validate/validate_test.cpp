#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include <regex>

#include "base/file.hpp"
#include "base/words.hpp"
#include "sim/config/architecture.hpp"
#include "sim/validate/folds.hpp"
#include "sim/validate/least_error.hpp"
#include "sim/validate/measurements.hpp"
#include "tests/support/cli.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;
using nlohmann::json;
using testing::cli;
using testing::CliResult;
using testing::TempFolder;

/// A chip on which a permutation of n bytes takes 100 + n / 4 cycles of 1 ns.
constexpr const char* kPlainChip = R"(format: 1
clock: 1 GHz
tiles.count: 4
memory.tcm.size: 64 KiB
exchange: {latency: 100, bytes_per_cycle: 4}
)";

std::string permutation_row(Index bytes, const std::string& rest) {
  return fmt::format(
      "  - {{arch: chip.yaml, model: {{layers: [{{name: y, op: traffic, pattern: permutation, bytes: "
      "{}}}]}}, {}}}\n",
      bytes, rest);
}

CliResult validate(const TempFolder& folder, const std::string& measurements,
                   std::vector<std::string> options = {}) {
  folder.write("chip.yaml", kPlainChip);
  options.insert(options.begin(),
                 {"validate", folder.write("mine.yaml", measurements), "--out", folder.path("out")});
  return cli(options);
}

/// Of a chip that takes 250 + n / 2 cycles.
std::string slower_chip_rows(int spoilt_row = -1) {
  std::string text = "rows:\n";
  for (int row = 0; row < 10; ++row) {
    const Index bytes = Index{16} << row;
    text +=
        permutation_row(bytes, fmt::format("cycles: {}", (250 + bytes / 2) * (row == spoilt_row ? 2 : 1)));
  }
  return text;
}

}  // namespace

TEST_CASE("validate states the mean, the bias and the worst row, and holds a set to its bound") {
  const TempFolder folder;
  // The predictions are 200, 300 and 500 cycles: 25% too slow, exact, and 50% too fast.
  const std::string rows = "rows:\n" + permutation_row(400, "id: slow, cycles: 160, layer: y") +
                           permutation_row(800, "seconds: 3e-7") +
                           permutation_row(1600, "id: fast, cycles: 1000");
  const CliResult kept = validate(folder, "bound_percent: 26\n" + rows, {"--json"});
  REQUIRE(kept.status == 0);
  CHECK(kept.out == folder.read("out/validation.json"));
  const json errors = json::parse(kept.out)["sets"][0]["time"];
  CHECK(errors["mean_error"].get<double>() == Approx(0.25));
  CHECK(errors["bias"].get<double>() == Approx(-0.25 / 3));
  CHECK(errors["worst_error"].get<double>() == Approx(-0.5));
  CHECK(errors["worst_row"] == "fast");

  const CliResult past = validate(folder, "bound_percent: 24\n" + rows);
  CHECK(past.status == 1);
  CHECK_THAT(past.out, Contains("25.0%"));
  CHECK_THAT(past.err, Contains("mine: the mean error of 25.0% is past its bound"));
}

TEST_CASE("A measured row that does not fit is wholly wrong") {
  const TempFolder folder;
  const CliResult result =
      validate(folder, "rows:\n" + permutation_row(400, "cycles: 200, set: {arch.memory.tcm.size: 512 B}"),
               {"--json"});
  CHECK(json::parse(result.out)["sets"][0]["time"]["mean_error"] == 1);
  CHECK_THAT(result.err, Contains("1 of 1 rows do not fit"));
}

TEST_CASE("A fit recovers a chip's constants, and its file predicts the rows") {
  const TempFolder folder;
  // The second row is held out, so a wrong figure there shows in its error and moves no constant.
  const CliResult result = validate(folder, slower_chip_rows(1),
                                    {"--json", "--fit", "exchange.latency", "exchange.bytes_per_cycle"});
  REQUIRE(result.status == 0);
  const json held = json::parse(result.out)["sets"][0]["held_out"];
  CHECK(held["rows"] == 3);
  CHECK(held["mean_error"].get<double>() == Approx(0.5 / 3).margin(0.005));
  const tiles::Target fitted = load_target(folder.path("out/chip-fitted.yaml"));
  CHECK(fitted.fabric.latency == 250);
  CHECK(fitted.fabric.bytes_per_cycle == Approx(2).epsilon(0.005));
  CHECK_THAT(fitted.validation, Catch::StartsWith("Fitted to mine, with a mean error of 16."));

  const CliResult again =
      validate(folder, slower_chip_rows(), {"--arch", folder.path("out/chip-fitted.yaml")});
  CHECK(again.status == 2);
  CHECK_THAT(again.err, Contains("would replace"));
  const CliResult elsewhere = cli({"validate", folder.path("mine.yaml"), "--json", "--out",
                                   folder.path("again"), "--arch", folder.path("out/chip-fitted.yaml")});
  CHECK(json::parse(elsewhere.out)["sets"][0]["time"]["mean_error"].get<double>() < 0.005);
}

TEST_CASE("A fit gives intervals, and warns of keys that its rows cannot tell apart") {
  const TempFolder folder;
  const auto fit = [&](const std::string& other) {
    return json::parse(
        validate(folder, slower_chip_rows(), {"--json", "--fit", "exchange.latency", other}).out);
  };
  const auto interval = [](const json& result) {
    const json& key = result["fitted"][0]["keys"][0];
    return std::pair(std::stod(key["least"].get<std::string>()), std::stod(key["most"].get<std::string>()));
  };
  const json apart = fit("exchange.bytes_per_cycle");
  CHECK(apart["warnings"].empty());
  CHECK(interval(apart).first == Approx(247).margin(2.5));
  CHECK(interval(apart).second == Approx(253).margin(2.5));
  // Every row pays both of these once.
  const json alike = fit("exchange.sync_latency");
  CHECK_THAT(alike["warnings"].at(0),
             Contains("cannot tell exchange.latency and exchange.sync_latency apart"));
  CHECK(interval(alike).second - interval(alike).first > 500);
}

TEST_CASE("A fit leaves out whole models, whatever their batches, chips and sets") {
  const TempFolder folder;
  std::string text = "rows:\n";
  for (const int batch : {1, 2}) {
    for (const int width : {8, 16, 24, 32}) {
      text += fmt::format(
          "  - {{arch: ipu-mk2, cycles: 1, model: {{inputs: {{x: [{}, {}]}}, layers: [{{op: relu}}]}}}}\n",
          batch, width);
    }
  }
  MeasurementSet set = read_measurements(folder.write("mine.yaml", text));
  Folds folds;
  const std::vector<int> dealt = folds.deal(set);
  CHECK(std::vector(dealt.begin(), dealt.begin() + 4) == std::vector(dealt.begin() + 4, dealt.end()));
  CHECK(std::ranges::count(dealt, kHeldFold) == 2);
  std::ranges::reverse(set.rows);
  CHECK(folds.deal(set) == std::vector(dealt.rbegin(), dealt.rend()));
}

TEST_CASE(
    "The baseline is exact where time is linear in the bytes, and sees no row of the model it predicts") {
  const auto baseline = [](int spoilt) {
    std::string text = "fitted: true\nrows:\n";
    for (int row = 0; row < 4; ++row) {
      text += fmt::format(
          "  - {{arch: chip.yaml, cycles: {}, model: {{inputs: {{x: [{}]}}, layers: [{{op: relu}}]}}}}\n",
          (100 + (64 << row)) * (row == spoilt ? 2 : 1), 64 << row);
    }
    return json::parse(validate(TempFolder(), text, {"--json"}).out)["sets"][0]["baseline"]["bias"]
        .get<double>();
  };
  CHECK(baseline(-1) == Approx(0).margin(0.001));
  CHECK(baseline(1) == Approx(-0.5).margin(0.001));
}

TEST_CASE("A fit stays within its bounds") {
  const TempFolder folder;
  const CliResult result = validate(folder, slower_chip_rows(), {"--fit", "exchange.latency=50 ns..180 ns"});
  CHECK_THAT(result.out, Contains("at its bound"));
  CHECK(load_target(folder.path("out/chip-fitted.yaml")).fabric.latency == 180);
}

TEST_CASE("A fitted file extends its preset by name, and keeps what --set changed") {
  const TempFolder folder;
  const CliResult result =
      validate(folder, slower_chip_rows(),
               {"--arch", "IPU_Mk1", "--set", "arch.tiles.count=4", "--fit", "exchange.latency"});
  REQUIRE(result.status == 0);
  CHECK_THAT(folder.read("out/ipu-mk1-fitted.yaml"), Contains("extends: ipu-mk1\n"));
  CHECK(load_target(folder.path("out/ipu-mk1-fitted.yaml")).tiles.count == 4);
}

TEST_CASE("The least absolute error lies at the median, whatever an outlier says") {
  const LinearErrors problem{{0}, {-1, -2, -3, -4, -100}, {1, 1, 1, 1, 1}, {{1, 1, 1, 1, 1}}};
  CHECK(least_absolute_error(problem, {{0, 1000}}).front() == Approx(3).margin(0.01));
  CHECK(least_absolute_error(problem, {{0, 2.5}}).front() == 2.5);
}

TEST_CASE("Mistakes in a measurement file are named with their line") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"", "the file is empty"},
      {"rows: []", "mine.yaml:1: rows: there are none"},
      {"row: []", "did you mean 'rows'"},
      {"provenance: guess\nrows: []", "mine.yaml:1: provenance: unknown provenance 'guess'"},
      {"rows:\n" + permutation_row(4, "layer: y"),
       "mine.yaml:2: rows: a row needs either 'seconds' or 'cycles'"},
      {"rows:\n" + permutation_row(4, "cycles: 1, seconds: 1"), "either 'seconds' or 'cycles'"},
      {"rows:\n" + permutation_row(4, "seconds: 0"), "mine.yaml:2: seconds: must be above 0"},
      {"rows:\n" + permutation_row(4, "second: 1"), "did you mean 'seconds'"},
      {"rows:\n" + permutation_row(4, "cycles: 1, layer: z"), "mine.yaml:2: 'row 1': unknown layer 'z'"},
      {"rows:\n" + permutation_row(4, "cycles: 1, set: {arch.clok: 1}"), "did you mean 'clock'"},
      {"rows:\n" + permutation_row(4, "cycles: 1, id: a") + permutation_row(8, "cycles: 1, id: a"),
       "mine.yaml:3: an earlier row has the id 'a'"},
      {"rows: [{arch: ipu-mk3, model: resnet18, cycles: 1}]", "unknown preset 'ipu-mk3'"},
      {"rows: [{arch: ipu-mk2, model: resnet19, cycles: 1}]", "did you mean 'resnet18'"},
  }));
  const CliResult result = validate(TempFolder(), text);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(message));
}

TEST_CASE("A fit refuses what the rows cannot decide") {
  const auto [words, message] = GENERATE(table<std::string, std::string>({
      {"exchange.latncy", "did you mean 'exchange.latency'"},
      {"tiles.count", "only times and rates"},
      {"tiles.matrix.start_cycles", "no row's time depends on this key"},
      {"exchange.latency exchange.latency", "twice"},
      {"exchange.latency=9..3", "the first bound must be below"},
      {"exchange.latency=9", "LEAST..MOST"},
      {"memory.main.bandwidth", "give it a first value"},
      {"exchange.latency poplibs-estimates", "does not mix"},
  }));
  const CliResult result = validate(TempFolder(), slower_chip_rows(), split("--fit " + words, ' '));
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(message));
}

TEST_CASE("One tile's matrix kernel is within 5% of a Bow's") {
  const TempFolder folder;
  const json errors = json::parse(
      cli({"validate", "bow-tile", "--json", "--out", folder.path("out")}).out)["sets"][0]["time"];
  CHECK(errors["rows"] == 14);
  CHECK(errors["worst_error"].get<double>() == Approx(0).margin(0.05));
}

TEST_CASE("A report says how far its architecture is validated, and when it is an extrapolation") {
  const std::string bow = load_target("ipu-bow").validation;
  CHECK_THAT(bow, Contains("fitted on Mk1 and Bow"));
  CHECK(load_target("ipu-bow", {{"arch.tiles.count", "1472"}, {"arch.chips", "4"}}).validation == bow);
  CHECK_THAT(load_target("tpu-v5e").validation, Contains("No measured row is from this chip"));
  const TempFolder folder;
  CHECK_THAT(load_target(folder.write("own.yaml", kPlainChip)).validation,
             Contains("against no measurement"));

  const std::string wider =
      folder.write("wider.yaml", "format: 1\nextends: ipu-bow\nexchange.bytes_per_cycle: 8\n");
  const std::string statement = "An extrapolation, with tiles.count, exchange.bytes_per_cycle changed.";
  const CliResult result =
      cli({"run", "mnist-mlp", "--arch", wider, "--set", "arch.tiles.count=8", "--out", folder.path("out")});
  CHECK_THAT(result.out, Contains(statement));
  CHECK_THAT(json::parse(folder.read("out/report.json"))["validation"],
             Catch::StartsWith(statement + " " + bow));
}

TEST_CASE("Presets mark every number, fit few, and cite only sets that ship") {
  const std::regex number(R"(^[^#]*: [0-9])");
  const std::regex marked("# (published: |fitted|assumed)");
  std::map<std::string, int> fitted;
  for (const std::string& preset : shelf_names(kPresets)) {
    for (const std::string& line : split(read_file(locate(kPresets, preset), kMiB), '\n')) {
      CAPTURE(preset, line);
      if (std::regex_search(line, number) && !line.starts_with("format:") && !line.starts_with("  - {set:"))
        CHECK(std::regex_search(line, marked));
      const bool is_of_pods = std::regex_search(line, std::regex("collective_setup|barrier:"));
      fitted[is_of_pods ? "pods" : preset.substr(0, preset.find('-'))] +=
          line.find("# fitted") != std::string::npos ? 1 : 0;
    }
    for (const tiles::Evidence& evidence : load_target(preset).evidence) {
      CHECK((std::ranges::count(shelf_names(kMeasurements), evidence.set) == 1 ||
             std::filesystem::exists(TILESIM_SOURCE_DIR "/configs/measurements/slow/" + evidence.set +
                                     ".json")));
      CHECK(evidence.error > 0);
    }
  }
  CHECK(fitted["ipu"] <= 12);
  CHECK(fitted["hexagon"] <= 8);
  CHECK(fitted["tpu"] <= 8);
  CHECK(fitted["wormhole"] + fitted["blackhole"] <= 6);
  CHECK(fitted["pods"] <= 4);
}

}  // namespace tilesim::sim
