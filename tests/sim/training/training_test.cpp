#include <catch2/catch.hpp>

#include <cmath>

#include "base/words.hpp"
#include "frontends/npy.hpp"
#include "sim/runtime/saved_weights.hpp"
#include "tests/sim/training/support.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using memory::DType;
using memory::HostTensor;
using traces::Category;

tiles::Target small_chip() { return preset("ipu-mk2", {"arch.tiles.count=6"}); }

sim::NamedTensors weights_after(const compiler::Model& model, const sim::NamedTensors& feeds, int steps) {
  sim::Session session(model, small_chip(), {}, {.values = true});
  for (int step = 0; step < steps; ++step) session.step(feeds);
  sim::NamedTensors weights;
  for (const std::string& name : session.weight_names()) weights[name] = session.read_weight(name);
  return weights;
}

void check_same(const sim::NamedTensors& got, const sim::NamedTensors& want) {
  for (const auto& [name, value] : want) {
    CAPTURE(name);
    CHECK(largest_error(got.at(name), value.doubles()) < 1e-5);
  }
}

TEST_CASE("optimisers follow Keras's rules, whatever the loss scale") {
  const std::string optimizer = GENERATE("sgd", "momentum", "adam");
  const compiler::Model model = model_of(
      "layers: [{name: w, op: weight, shape: [1], stddev: 1}, {op: square}, {name: loss, op: reduce_sum}]\n"
      "training: {loss: loss, learning_rate: 0.1}",
      {{"training.optimizer", optimizer}, {"training.loss_scale", GENERATE("1", "64")}});
  double w = weights_after(model, {}, 0).at("w/value").doubles()[0];
  double first = 0;
  double second = 0;
  for (int step = 1; step <= 4; ++step) {
    const double g = 2 * w;
    if (optimizer == "adam") {
      first += (g - first) * 0.1;
      second += (g * g - second) * 0.001;
      w -= 0.1 * std::sqrt(1 - std::pow(0.999, step)) / (1 - std::pow(0.9, step)) * first /
           (std::sqrt(second) + 1e-7);
    } else {
      first = (optimizer == "momentum" ? 0.9 * first : 0) - 0.1 * g;
      w += first;
    }
  }
  CHECK(largest_error(weights_after(model, {}, 4).at("w/value"), {w}) < 1e-5);
}

constexpr const char* kTagger = R"(
params: {batch: 2, rate: 0}
inputs: {ids: {shape: [$batch, 3], dtype: int32}, labels: {shape: [$batch, 3], dtype: int32}}
layers:
  - {name: embed, op: embedding, inputs: [ids], input_dim: 8, output_dim: 4}
  - repeat: 3
    layers: [{name: mix, op: dense, units: 4}, {op: dropout, rate: $rate}, {op: batch_norm, if: $rate != 0}, {op: gru, units: 4, return_sequences: true}]
  - {name: logits, op: dense, tied_to: embed}
  - {name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}
training: {loss: loss, optimizer: momentum, learning_rate: 0.5}
)";

sim::NamedTensors tagger_rows(Index rows) {
  Random random(2);
  sim::NamedTensors feeds;
  for (const char* name : {"ids", "labels"}) {
    std::vector<double> ids(rows * 3);
    for (double& id : ids) id = static_cast<double>(pick(random, 0, 7));
    feeds[name] = HostTensor::from_doubles(DType::Int32, {rows, 3}, ids);
  }
  return feeds;
}

TEST_CASE("a step's early updates use the gradients at the initial weights") {
  const compiler::Model model = model_of(kTagger);
  compiler::Model frozen = model;
  frozen.training.reset();
  sim::NamedTensors want = weights_after(model, {}, 0);
  const sim::NamedTensors gradients =
      simulate(frozen, small_chip(), {{}, "loss", keys_of(want)}, tagger_rows(2)).gradients;
  for (auto& [name, weight] : want) {
    std::vector<double> values = weight.doubles();
    const std::vector<double> gradient = gradients.at(name).doubles();
    for (std::size_t i = 0; i < values.size(); ++i) values[i] -= 0.5 * gradient[i];
    weight = HostTensor::from_doubles(weight.dtype, weight.shape, values);
  }
  check_same(weights_after(model, tagger_rows(2), 1), want);
}

TEST_CASE("micro-batches, recomputation, slices and main memory do not change what is learnt") {
  const sim::NamedTensors feeds = tagger_rows(6);
  const sim::NamedTensors whole = weights_after(model_of(kTagger, {{"model.batch", "6"}}), feeds, 3);
  check_same(weights_after(model_of(kTagger, {{"plan.micro_batches", "3"}}), feeds, 3), whole);
  check_same(weights_after(model_of(kTagger, {{"model.batch", "6"}, {"layers.loss.slices", "2"}}), feeds, 3),
             whole);
  check_same(
      weights_after(model_of(kTagger, {{"plan.micro_batches", "3"}, {"plan.placement", "main"}}), feeds, 3),
      whole);

  Settings noisy{{"model.rate", "0.25"}, {"plan.micro_batches", "3"}};
  const sim::NamedTensors kept = weights_after(model_of(kTagger, noisy), feeds, 3);
  noisy["plan.recompute"] = "true";
  check_same(weights_after(model_of(kTagger, noisy), feeds, 3), kept);
}

traces::Report time_training(const std::string& input, const std::string& layers,
                             const Settings& settings = {}) {
  return time_model(model_of(fmt::format("dtype: float16\ninputs: {{x: {}}}\nlayers: [{}, {{name: loss, op: "
                                         "reduce_sum}}]\ntraining: {{loss: loss}}",
                                         input, layers),
                             settings),
                    preset("ipu-mk2"));
}

Bytes peak_of(const traces::Report& report, Category category) {
  Bytes peak = 0;
  for (const traces::StepReport& step : report.steps) peak = std::max(peak, step.live[category]);
  return peak;
}

Settings generic() { return {{"plan.implementation", "generic"}}; }

TEST_CASE("a looped recurrent layer is smaller than an unrolled one, and its code does not grow") {
  const std::string layer =
      fmt::format("{{op: {}, units: 256, return_sequences: true}}", GENERATE("lstm", "gru"));
  const traces::Report looped = time_training("[16, 100, 256]", layer);
  CHECK(looped.memory.peak_tile_bytes * 4 <=
        time_training("[16, 100, 256]", layer, generic()).memory.peak_tile_bytes * 3);
  const traces::Report longer = time_training("[16, 400, 256]", layer);
  CHECK(longer.steps.size() == Approx(looped.steps.size()).margin(4));
  CHECK(peak_of(longer, Category::VertexState) ==
        Approx(peak_of(looped, Category::VertexState)).epsilon(0.1));
  // The products outside the loop get other plans.
  CHECK(peak_of(longer, Category::ExchangeCode) < peak_of(looped, Category::ExchangeCode) * 3 / 2);
  CHECK(peak_of(longer, Category::ControlCode) ==
        Approx(peak_of(looped, Category::ControlCode)).epsilon(0.1));
}

TEST_CASE("fused ops save what they claim in training") {
  const std::string input = "{shape: [32, 32, 32, 64], requires_grad: true}";
  constexpr Bytes kMaskBytes = 32 * 32 * 32 * 64;
  const std::string dropouts = "{op: dropout, rate: 0.1, repeat: 8}";
  CHECK(peak_of(time_training(input, dropouts), Category::Activations) + 7 * kMaskBytes <=
        peak_of(time_training(input, dropouts, generic()), Category::Activations));
  for (const char* layer : {"{op: group_norm}", "{op: instance_norm}", "{op: layer_norm}", "{op: batch_norm}",
                            "{op: gelu, approximate: true}", "{op: gelu}"}) {
    CAPTURE(layer);
    CHECK(time_training(input, layer).cycles.total() < time_training(input, layer, generic()).cycles.total());
  }
}

TEST_CASE("a serialised tied table peaks lower and takes longer") {
  const auto with_factor = [](int factor) {
    return time_training("{shape: [256], dtype: int32}",
                         fmt::format("{{name: e, op: embedding, input_dim: 32000, output_dim: 512, "
                                     "serialization_factor: {}}}, {{op: dense, tied_to: e}}",
                                     factor));
  };
  const traces::Report whole = with_factor(1);
  const traces::Report parts = with_factor(8);
  CHECK(parts.memory.peak_tile_bytes < whole.memory.peak_tile_bytes);
  CHECK(parts.cycles.total() > whole.cycles.total());
}

TEST_CASE("recomputation keeps fewer activations, and early updates keep few gradients") {
  const std::string layers = "{op: dense, units: 512, activation: tanh, repeat: 16}";
  const traces::Report kept = time_training("[4096, 512]", layers);
  const traces::Report recomputed = time_training("[4096, 512]", layers, {{"plan.recompute", "true"}});
  CHECK(peak_of(recomputed, Category::Activations) * 3 < peak_of(kept, Category::Activations) * 2);
  CHECK(recomputed.cycles.total() > kept.cycles.total());
  CHECK(recomputed.flops == kept.flops);
  const traces::Report narrow = time_training("[1, 512]", layers);
  CHECK(peak_of(narrow, Category::Activations) * 4 < peak_of(narrow, Category::Weights));
}

TEST_CASE("bad training models are refused, naming the layer") {
  const auto [layers, words] = GENERATE(table<std::string, std::string>({
      {"{name: loss, op: dense, inputs: [x], units: 2}",
       "layer 'loss': the loss 'loss' must be a float scalar"},
      {"{op: dense, inputs: [x], units: 2}, {name: a, op: argmax}, {op: cast, dtype: float32}, {name: loss, "
       "op: reduce_sum}",
       "layer 'a': the path from"},
      {"{name: loss, op: dropout, inputs: [x], rate: 1}", "layer 'loss': a dropout rate must lie in [0, 1)"},
      {"{name: loss, op: group_norm, inputs: [x], groups: 4}", "layer 'loss'"},
      {"{name: loss, op: embedding, inputs: [n], input_dim: 10, output_dim: 2, serialization_factor: 4}",
       "12"},
      {"{name: loss, op: lstm, inputs: [x], units: 2}",
       "layer 'loss': the input must be [batch, steps, features]"},
      {"{name: loss, op: softmax_cross_entropy, inputs: [x, n], slices: 2}", "straight from a dense layer"},
      {"{name: loss, op: softmax_cross_entropy, inputs: [x, n], slices: 3}",
       "3 slices do not divide the 4 rows"},
  }));
  const TempFolder folder;
  const CliResult result = run_yaml(
      folder,
      "format: 1\ninputs: {x: [4, 6], n: {shape: [4], dtype: int32}}\ntraining: {loss: loss}\nlayers: [" +
          layers + "]");
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(words));
}

std::string idx_file(const Dims& shape, const std::string& bytes) {
  std::string file{0, 0, 8, static_cast<char>(shape.size())};
  for (const Index extent : shape) file += std::string{0, 0, 0, static_cast<char>(extent)};
  return file + bytes;
}

/// Five 2 x 2 images, whose class is the bright pixel.
struct Images {
  TempFolder folder;
  std::string model = folder.write("model.yaml", R"(format: 1
inputs: {x: [null, 4], labels: [null, 4]}
layers: [{name: logits, op: dense, inputs: [x], units: 4}, {name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}])");
  std::string x = "x=" + folder.write("x.idx", idx_file({5, 2, 2}, {-1, 0, 0, 0, 0, -1, 0,  0, 0, 0,
                                                                    -1, 0, 0, 0, 0, -1, -1, 0, 0, 0}));
  std::string labels = "labels=" + folder.write("labels.idx", idx_file({5}, {0, 1, 2, 3, 0}));

  CliResult train(std::vector<std::string> words) const {
    words.insert(words.begin(), {"train", model, "--set", "arch.tiles.count=4", "--loss", "loss", "--batch",
                                 "2", "--out", folder.path("out"), "--data", x, "--data", labels});
    return cli(words);
  }
};

TEST_CASE("train learns from IDX files, and later runs start from its weights") {
  const Images images;
  const std::string out = images.folder.path("out");
  const std::string one_wrong = "labels=" + images.folder.write("test.idx", idx_file({5}, {1, 1, 2, 3, 0}));
  const CliResult first = images.train(
      {"--steps", "60", "--learning-rate", "1", "--test-data", images.x, "--test-data", one_wrong, "--json"});
  REQUIRE(first.status == 0);
  CHECK_THAT(first.out, Contains("\"accuracy\": 0.8") && Contains("\"losses\""));
  CHECK_THAT(first.err, Contains("divided by 255") && Contains("one-hot") && Contains("reshaped"));

  const sim::NamedTensors after_60 = sim::read_saved_weights(out);
  REQUIRE(cli({"run", images.model, "--shape", "x=1x4", "--shape", "labels=1x4", "--weights", out, "--out",
               out, "--fetch", "logits/bias"})
              .status == 0);
  CHECK(frontends::read_npy(out + "/value-logits_bias.npy").bytes == after_60.at("logits/bias").bytes);
  // Another model's result in the same folder leaves the weights too.
  REQUIRE(cli({"run", "resnet18", "--out", out}).status == 0);
  check_same(after_60, sim::read_saved_weights(out));
  REQUIRE(images.train({"--steps", "5", "--learning-rate", "1", "--weights", out}).status == 0);
  const sim::NamedTensors resumed = sim::read_saved_weights(out);
  REQUIRE(images.train({"--steps", "65", "--learning-rate", "1"}).status == 0);
  check_same(resumed, sim::read_saved_weights(out));
}

TEST_CASE("train refuses bad data, and stops when the loss is NaN") {
  const Images images;
  const auto data = [&](const std::string& input, const std::string& content) {
    const CliResult result = images.train({"--data", input + "=" + images.folder.write("other", content)});
    CHECK(result.status == 2);
    return result.err;
  };
  CHECK_THAT(data("labels", idx_file({4}, {0, 1, 2, 3})), Contains("has 4 rows"));
  CHECK_THAT(data("labels", idx_file({5}, {0, 1, 2, 3})), Contains("needs 5 bytes"));
  CHECK_THAT(data("labels", idx_file({5}, {0, 1, 9, 3, 0})), Contains("label 2 is 9"));
  CHECK_THAT(data("labels", "0,1,2,3,0"), Contains("neither a .npy nor an IDX file"));
  CHECK_THAT(data("labels", std::string("\x1f\x8b\x08\0\0\0\0\0\0\x03\x63", 11)), Contains("cut short"));
  CHECK_THAT(data("x", idx_file({5, 1, 3}, std::string(15, 1))), Contains("takes rows of [4]"));
  std::vector<double> pixels(20);
  pixels[8] = std::nan("");
  CHECK_THAT(data("x", frontends::encode_npy(HostTensor::from_doubles(DType::Float32, {5, 4}, pixels))),
             Contains("stopped at step 2") && Contains("NaN"));
  CHECK_THAT(images.train({"--optimizer", "adan"}).err, Contains("'adam'"));
}

}  // namespace
}  // namespace tilesim::testing
