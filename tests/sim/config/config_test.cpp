#include <catch2/catch.hpp>

#include "base/yaml/files.hpp"
#include "sim/config/architecture.hpp"
#include "tests/support/cli.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;
using testing::TempFolder;

Field parsed(const std::string& text) { return parse_document(text, "f.yaml"); }

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int turn = 0; turn < times; ++turn) result += text;
  return result;
}

TEST_CASE("a document reads the same however it is saved") {
  const std::string text =
      GENERATE(as<std::string>(), "a: 010\nb: [x, y]\n", "a: 010\r\nb: [x, y]\r\n", "a:\u00A0010\rb: [x, y]",
               "\xEF\xBB\xBF"
               "a: '010'\nb: [x, y]",
               "{\"a\": 10,\n\t\"b\": [\"x\", \"y\"]}", "a:\t1e1 # ten\nb:\n- x\n- \"y\"\n---\n");
  const Field document = parsed(text);
  CHECK(document.at("a").integer() == 10);
  CHECK(document.at("b").words() == std::vector<std::string>{"x", "y"});
  CHECK(document.at("b").place == "f.yaml:2");
}

TEST_CASE("a map's own keys win over merged ones, and the first merged map over the second") {
  const Field merged = parsed("p: &p {a: 1, b: 2}\nq: &q {b: 3, c: 4}\nr: {<<: [*p, *q], a: 5}").at("r");
  CHECK(merged.at("a").integer() == 5);
  CHECK(merged.at("b").integer() == 2);
  CHECK(merged.at("c").integer() == 4);
}

TEST_CASE("a faulty document is refused with its line and the cause") {
  CHECK_THROWS_WITH(parsed("a: 1\nb: 2\na: 3"), "f.yaml:3: duplicate key 'a'");
  CHECK_THROWS_WITH(parsed("a:\n\tb: 2"), Contains("f.yaml:2") && Contains("tab"));
  CHECK_THROWS_WITH(parsed("a: 1\nb: \"open\nc: 3\n"), Contains("f.yaml:2") && Contains("quote"));
  CHECK_THROWS_WITH(parsed("a: {rate: 0,1}"), Contains("decimal point"));
  CHECK_THROWS_WITH(parsed("a: 0,1").at("a").number(), Contains("f.yaml:1: a") && Contains("comma"));
  CHECK_THROWS_WITH(parsed("a: 1\n---\nb: 2"), Contains("second document"));
  CHECK_THROWS_WITH(parsed("a: &a [*a]"), Contains("alias"));
  CHECK_THROWS_WITH(parsed("```yaml\na: 1"), Contains("f.yaml:1") && Contains("```yaml"));
  CHECK_THROWS_WITH(parsed(","), Contains("not valid YAML"));
  CHECK_THROWS_WITH(parsed(std::string("a\0:\0", 4)), Contains("UTF-8"));
}

TEST_CASE("JSON's surrogate pairs are letters") {
  const Field document = parse_document(R"({"a": "\ud83d\udc69!", "b": "\\ud83d\\udc69"})", "file");
  CHECK(document.at("a").text == "\U0001F469!");
  CHECK(document.at("b").text == R"(\ud83d\udc69)");
}

TEST_CASE("documents past a limit are refused") {
  CHECK_THROWS_WITH(parsed(repeated("[", 100) + repeated("]", 100)), Contains("nested deeper"));
  CHECK_THROWS_WITH(parsed(repeated("[", 1'000'000)), Contains("nested deeper"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 40; ++level)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  CHECK_THROWS_WITH(parsed(bomb), Contains("aliases"));
  const TempFolder folder;
  CHECK_THROWS_WITH(read_document(folder.write("big.yaml", std::string(kLargestDocument + 1, '#'))),
                    Contains("2 MiB"));
}

TEST_CASE("quantities take units") {
  for (const char* size : {"624 KiB", "624KiB", "624 kib", "638976", "638.976 kB", "638_976 B"}) {
    CHECK(parse_quantity(size, Unit::Size) == 624 * 1024);
  }
  CHECK(parse_quantity("1.33 GHz", Unit::Frequency) == 1.33e9);
  CHECK(parse_quantity("1.33e9", Unit::Frequency) == 1.33e9);
  CHECK(parse_quantity("100 Gbit/s", Unit::Bandwidth) == 12.5e9);
  CHECK(parse_quantity("150 ns", Unit::Time, 2e9) == 300);
  CHECK_THROWS_WITH(parse_quantity("64 Gb/s", Unit::Bandwidth), Contains("bits"));
  CHECK_THROWS_WITH(parse_quantity("1 GHz", Unit::Size), Contains("unknown unit 'GHz'") && Contains("KiB"));
  CHECK(format_quantity(624 * 1024, Unit::Size) == "624 KiB");
}

TEST_CASE("the presets have the published peak rates") {
  using enum memory::DType;
  const auto [name, half, single] = GENERATE(table<const char*, double, double>(
      {{"ipu-mk1", 124.5, 31.1}, {"ipu-mk2", 250.6, 62.6}, {"ipu-bow", 348.6, 87.1}}));
  const tiles::Target target = load_target(name);
  const double tera = 2 * target.tiles.count * target.clock / 1e12;
  CHECK(tera * tiles::peak_macs_per_cycle(target.tiles, Float16, Float16) == Approx(half).margin(0.1));
  CHECK(tera * tiles::peak_macs_per_cycle(target.tiles, Float32, Float32) == Approx(single).margin(0.1));
}

TEST_CASE("a file overrides its base, --set overrides both, and times follow the final clock") {
  const TempFolder folder;
  folder.write("bases/base.yaml", "format: 1\nextends: ipu-mk2\nexchange: {latency: 150 ns}\ntiles.count: 9");
  const std::string path =
      folder.write("mine.yaml", "format: 1\nextends: bases/base.yaml\ntiles: {count: 8}");
  tiles::Target target =
      load_target(path, {{"arch.clock", "2 GHz"},
                         {"arch.memory.tcm", "{size: 1 MiB}"},
                         {"arch.tiles.matrix.modes",
                          "[{input: FP16, partials: half, block_in: 4, block_out: 2, row_cycles: 1}]"}});
  CHECK(target.name == "mine");
  CHECK(target.tiles.count == 8);
  CHECK(target.fabric.latency == 300);
  CHECK(target.tcm.size == kMiB);
  CHECK(target.tiles.vector.workers == 6);
  REQUIRE(target.tiles.matrix.modes.size() == 1);
  CHECK(target.tiles.matrix.modes[0].macs_per_cycle() == 8);

  const KeyTable keys = architecture_keys(target);
  keys.number_at("exchange.latency").set(70.5);
  CHECK(target.fabric.latency == 71);
  CHECK(keys.number_at("tiles.count").get() == 8);
}

TEST_CASE("one field of a matrix mode can be set alone") {
  const TempFolder folder;
  const std::string path = folder.write("a.yaml",
                                        "format: 1\nextends: ipu-mk2\ntiles: {matrix: {mode: "
                                        "{float16_float32: {block_in: 64, row_cycles: 3}}}}");
  const tiles::Target target =
      load_target(path, {{"arch.tiles.matrix.mode.float16_float32.row_cycles", "2"}});
  CHECK(target.tiles.matrix.modes[0].macs_per_cycle() == 64);
  CHECK(target.tiles.matrix.modes[1].macs_per_cycle() == 64.0 * 8 / 2);
  CHECK_THROWS_WITH(load_target(path, {{"arch.tiles.matrix.mode.float16_float64.block_in", "2"}}),
                    Contains("tiles.matrix.mode.float16_float"));
}

TEST_CASE("a faulty architecture is refused with its line and the accepted choices") {
  const TempFolder folder;
  const auto load = [&](const std::string& text) { load_target(folder.write("a.yaml", text)); };
  const std::string head = "format: 1\nextends: ipu-mk2\n";
  CHECK_THROWS_WITH(load(head + "tiles:\n  cuont: 4"), Contains("a.yaml:4") && Contains("'tiles.count'"));
  CHECK_THROWS_WITH(load(head + "tiles: {count: 0}"), Contains("a.yaml:3: tiles.count") && Contains("range"));
  CHECK_THROWS_WITH(load(head + "tiles: {count: 2.5}"), Contains("whole"));
  CHECK_THROWS_WITH(load(head + "tiles: {count: 2}\ntiles.count: 3"), Contains("a.yaml:4: duplicate"));
  CHECK_THROWS_WITH(load(head + "memory.tcm.reserved: 624 KiB"), Contains("leaves nothing"));
  CHECK_THROWS_WITH(load("# new\nformat: 2"), Contains("a.yaml:2: format") && Contains("'format: 1'"));
  CHECK_THROWS_WITH(load("format: 1\nclock: 1 GHz"), Contains("'tiles.count' is missing"));
  CHECK_THROWS_WITH(load("format: 1\nextends: a.yaml"), Contains("a.yaml:2") && Contains("cycle"));
  CHECK_THROWS_WITH(load("format: 1\nextends: ipu-bov"), Contains("a.yaml:2") && Contains("mean 'ipu-bow'"));
  CHECK_THROWS_WITH(load_target("ipu-mk2", {{"arch.clok", "1"}}),
                    Contains("--set arch.clok") && Contains("'clock'"));
}

}  // namespace
}  // namespace tilesim::sim
