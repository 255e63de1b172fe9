#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "tests/support/imported.hpp"

namespace tilesim::testing {
namespace {

constexpr const char* kOneDense =
    "format: 1\ninputs: {x: {shape: [1, 2]}}\nlayers: [{name: y, op: dense, units: 2, use_bias: false}]\n";

constexpr const char* kSmallNetwork = R"(format: 1
inputs: {x: {shape: [2, 8, 8, 4]}}
layers:
  - {name: a, op: conv2d, filters: 8, kernel_size: 3, padding: same, activation: relu}
  - {op: max_pool2d}
  - {op: zero_padding2d}
  - {name: b, op: conv2d, filters: 8, kernel_size: 3, activation: tanh}
  - {op: avg_pool2d}
  - {op: reshape, target_shape: [4, 8]}
  - {name: attention, op: multi_head_attention, num_heads: 2, key_dim: 4, use_causal_mask: true, context: 4}
  - {op: layer_norm}
  - {op: gru, units: 6}
  - {name: y, op: dense, units: 5}
)";

TEST_CASE("a plan rounds weights by their columns' ranges, and activations by the fed data's") {
  const ModelFile file("model.yaml", kOneDense);
  const sim::NamedTensors feeds{{"x", float_tensor({1, 2}, {127, 10.4})},
                                {"y/kernel", float_tensor({2, 2}, {7, 0.7, 2.4, -0.26})}};
  const auto result = [&](const Settings& settings) {
    return file.run(feeds, {.fetches = {"y"}}, settings).tensors.values.at("y").doubles();
  };
  CHECK_THAT(result({{"plan.weight_dtype", "int4"}}),
             Catch::Approx(std::vector{127 * 7 + 10.4 * 2, 127 * 0.7 - 10.4 * 0.3}));
  CHECK_THAT(result({{"plan.weight_dtype", "int4"}, {"plan.dtype", "int8"}}),
             Catch::Approx(std::vector{127.0 * 7 + 10 * 2, 127 * 0.7 - 10 * 0.3}));
}

TEST_CASE("quantised values are near the float ones, and cost what the plan costs without values") {
  const auto [key, type, bound] =
      GENERATE(table<std::string, std::string, double>({{"dtype", "int8", 0.1},
                                                        {"weight_dtype", "int8", 0.05},
                                                        {"weight_dtype", "float8", 0.2},
                                                        {"cache_dtype", "int8", 0.05},
                                                        {"cache_dtype", "float8", 0.1}}));
  const std::string arch = GENERATE("ipu-mk2", "hexagon-v75");
  INFO(key << " " << type << " " << arch);
  const ModelFile file("model.yaml", kSmallNetwork);
  const auto run = [&](const std::string& out, std::vector<std::string> words) {
    words.insert(words.begin(), {"run", file.path, "--json", "--arch", arch, "--out", file.folder.path(out)});
    if (arch == "ipu-mk2") words.insert(words.end(), {"--set", "arch.tiles.count=6"});
    const CliResult result = cli(words);
    INFO(result.err);
    REQUIRE(result.status == 0);
    return nlohmann::json::parse(result.out)["cycles"]["total"];
  };
  const std::string setting = "plan." + key + "=" + type;
  run("float", {"--fetch", "y"});
  CHECK(run("narrow", {"--fetch", "y", "--set", setting}) == run("timed", {"--set", setting}));
  const CliResult compared = cli({"compare", file.folder.path("float"), file.folder.path("narrow"), "--json",
                                  "--out", file.folder.path("both")});
  const double error = nlohmann::json::parse(compared.out)["values"].at(0)["relative_error"];
  CHECK(error > 0);
  CHECK(error < bound);
}

TEST_CASE("compare gives the difference between two runs' fetched tensors") {
  const ModelFile file("model.yaml",
                       "format: 1\ninputs: {x: {shape: [2, 2]}}\nlayers: [{name: y, op: relu}]\n");
  for (const auto& [out, values] :
       {std::pair("a", std::vector<float>{3, 0, 0, 4}), std::pair("b", std::vector<float>{3, 0, 4, 1})})
    REQUIRE(cli({"run", file.path, "--feed", file.binding("x", float_tensor({2, 2}, values)), "--fetch", "y",
                 "--out", file.folder.path(out)})
                .status == 0);
  const CliResult compared = cli(
      {"compare", file.folder.path("a"), file.folder.path("b"), "--json", "--out", file.folder.path("both")});
  CHECK(
      nlohmann::json::parse(compared.out)["values"].at(0) ==
      nlohmann::json{{"name", "y"}, {"largest_difference", 4}, {"relative_error", 1}, {"same_argmax", 0.5}});
}

}  // namespace
}  // namespace tilesim::testing
