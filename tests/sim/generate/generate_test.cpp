#include "sim/generate/generate.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "frontends/npy.hpp"
#include "tests/support/cli.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using memory::DType;
using memory::HostTensor;
using nlohmann::json;

const std::string kSmallLlama =
    "format: 1\nextends: llama-8b\nplan: {dtype: float32}\n"
    "params: {depth: 2, width: 64, hidden: 96, heads: 4, key_value_heads: 2, words: 40}\n";

TEST_CASE("generate interpolates within 1% of simulating every step") {
  const TempFolder folder;
  sim::GenerateSpec spec{{.model = folder.write("model.yaml", kSmallLlama),
                          .arch = "tpu-v5e",
                          .settings = {{"model.batch", "16"}, {"model.depth", "1"}}},
                         100,
                         80};
  const traces::Generation few = sim::generate(spec);
  spec.every_step = true;
  const traces::Generation all = sim::generate(spec);
  REQUIRE(all.simulated.size() == 80);
  double sum = 0;
  for (const traces::Generation::Step& step : all.simulated) sum += step.seconds;
  CHECK(all.seconds == Approx(sum));
  CHECK(few.simulated.size() < 40);
  CHECK(few.seconds_per_token() == Approx(all.seconds_per_token()).epsilon(0.01));
  CHECK(few.tokens_per_second() == Approx(16 / few.seconds_per_token()));
  // Keys and values of 2 heads of 16 floats. The last token is never stored.
  CHECK(few.cache_bytes == 16 * 179 * 2 * 2 * 16 * 4);
}

TEST_CASE("generate chooses the tokens that a prefill of each longer sequence gives") {
  const TempFolder folder;
  const sim::JobSpec job{.model = folder.write("model.yaml", kSmallLlama), .arch = "tpu-v4"};
  std::vector<double> sequence{3, 39, 0};
  const auto ids = [&] {
    return folder.write("ids.npy", frontends::encode_npy(HostTensor::from_doubles(
                                       DType::Int32, {1, std::ssize(sequence)}, sequence)));
  };
  sim::JobSpec spec = job;
  spec.feed_files["input_ids"] = ids();
  const traces::Generation generation = sim::generate({spec, 0, 4});
  REQUIRE(generation.tokens.at(0).size() == 4);
  for (const Index token : generation.tokens[0]) {
    spec = job;
    spec.settings["model.tokens"] = spec.settings["model.context"] = std::to_string(sequence.size());
    spec.feed_files["ids"] = ids();
    spec.request.fetches = {"logits"};
    const std::vector<double> logits =
        sim::run_job(sim::load_job(spec)).tensors.values.at("logits").doubles();
    CHECK(token == std::ranges::max_element(logits) - logits.begin());
    sequence.push_back(static_cast<double>(token));
  }
}

TEST_CASE("generate refuses what it cannot do") {
  const std::string gpt2 = TILESIM_SOURCE_DIR "/tests/frontends/huggingface/cases/gpt2_inner/model";
  CHECK_THROWS_WITH(sim::generate({{.model = gpt2}, 33, 1}), Contains("the model's 32 positions"));
  CHECK_THROWS_WITH(sim::generate({{.model = gpt2}, 30, 4}), Contains("the model's 32 positions"));
  CHECK_THROWS_WITH(sim::generate({{.model = gpt2}, 0, 4}), Contains("--prompt"));
  CHECK_THROWS_WITH(sim::generate({{.model = "mnist-mlp"}, 4, 4}), Contains("tokens and context"));
}

TEST_CASE("runs and sweeps of a language model speak of tokens") {
  const TempFolder folder;
  const std::string model = folder.write("model.yaml", kSmallLlama);
  const CliResult run = cli({"run", model, "--arch", "tpu-v4", "--set", "model.batch=3", "--set",
                             "model.tokens=5", "--out", folder.path("run")});
  CHECK_THAT(run.out, Contains("tokens/s"));
  const json report = json::parse(folder.read("run/report.json"));
  CHECK(report["tokens_per_second"].get<double>() == Approx(15 / report["seconds"].get<double>()));

  const auto winner = [&](const std::string& goal) {
    const std::string sweep = folder.write("sweep.yaml",
                                           "format: 1\nmodel: model.yaml\narch: tpu-v4\ngenerate: {prompt: "
                                           "64, new: 3}\nvary: {model.batch: [1, 16]}\n" +
                                               goal);
    return json::parse(
        cli({"sweep", sweep, "--json", "--out", folder.path("sweep")}).out)["models"][0]["winner"];
  };
  CHECK(winner("maximize: tokens_per_second") == 1);
  CHECK(winner("minimize: first_token_seconds") == 0);
}

}  // namespace
}  // namespace tilesim::testing
