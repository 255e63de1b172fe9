#include <catch2/catch.hpp>

#include <cmath>
#include <numeric>

#include "base/words.hpp"
#include "tests/sim/training/support.hpp"

namespace tilesim::testing {
namespace {

using memory::HostTensor;

/// `layers` end in y. The loss weighs y's elements unevenly, or that of a softmax would be constant.
std::string with_loss(const std::string& inputs, const std::string& layers) {
  return fmt::format(
      "inputs: {{{}}}\nlayers: [{}, {{name: wave, op: sin, inputs: [y]}}, {{op: multiply, inputs: [wave, "
      "y]}}, {{name: loss, op: reduce_sum}}]\n",
      inputs, layers);
}

/// Compares each gradient with central differences of the loss along a random direction.
void check_against_differences(const compiler::Model& model, Random& random) {
  constexpr double kStep = 1e-3;
  const tiles::Target target = preset("ipu-mk2", {fmt::format("arch.tiles.count={}", pick(random, 1, 9))});
  const sim::NamedTensors feeds = random_feeds(model, random);
  const sim::NamedTensors gradients =
      simulate(model, target, {.loss = "loss", .gradients = keys_of(feeds)}, feeds).gradients;
  for (const auto& [name, value] : feeds) {
    CAPTURE(name, target.tiles.count);
    const std::vector<double> direction = random_tensor(random, value.type()).doubles();
    const auto loss_at = [&, &moved = name](double step) {
      sim::NamedTensors near = feeds;
      std::vector<double> values = near[moved].doubles();
      for (std::size_t i = 0; i < values.size(); ++i) values[i] += step * direction[i];
      near[moved] = HostTensor::from_doubles(near[moved].dtype, near[moved].shape, values);
      return simulate(model, target, {.fetches = {"loss"}}, near).values.at("loss").doubles()[0];
    };
    const std::vector<double> gradient = gradients.at(name).doubles();
    const double slope = std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0);
    CHECK(slope == Approx((loss_at(kStep) - loss_at(-kStep)) / (2 * kStep)).epsilon(0.01).margin(0.01));
  }
}

void check_both_forms(const std::string& inputs, const std::string& layers) {
  Random random(3);
  for (const char* implementation : {"optimized", "generic"}) {
    CAPTURE(layers, implementation);
    check_against_differences(model_of(with_loss(inputs, layers), {{"plan.implementation", implementation}}),
                              random);
  }
}

TEST_CASE("gradients of element-wise ops match finite differences") {
  for (const char* op :
       {"relu",    "leaky_relu",   "elu",         "selu",  "gelu",     "gelu, approximate: true",
        "sigmoid", "hard_sigmoid", "log_sigmoid", "tanh",  "softplus", "softsign",
        "swish",   "mish",         "square",      "abs",   "exp",      "expm1",
        "erf",     "sin",          "cos",         "tan",   "asin",     "acos",
        "atan",    "sinh",         "cosh",        "asinh", "atanh",    "log1p",
        "negative"}) {
    check_both_forms("x: [2, 3]", fmt::format("{{name: y, op: {}}}", op));
  }
  for (const char* op : {"sqrt", "rsqrt", "log", "reciprocal", "acosh"})
    check_both_forms("x: [2, 3]",
                     fmt::format("{{op: rescaling, scale: 1, offset: 2.5}}, {{name: y, op: {}}}", op));
  for (const char* op : {"add", "subtract", "multiply", "divide", "maximum", "minimum", "average", "pow"})
    check_both_forms("a: [2, 4], b: [4]",
                     fmt::format("{{name: e, op: exp, inputs: [a]}}, {{name: f, op: cosh, inputs: [b]}}, "
                                 "{{name: y, op: {}, inputs: [e, f]}}",
                                 op));
}

TEST_CASE("gradients of layers match finite differences") {
  for (const char* op : {"dense, units: 3, activation: tanh",
                         "conv2d, filters: 2, kernel_size: 3, strides: 2, padding: same, groups: 2",
                         "conv2d, filters: 3, kernel_size: 2, dilation_rate: 2",
                         "depthwise_conv2d, kernel_size: 2, depth_multiplier: 2",
                         "max_pool2d, pool_size: 3, strides: 2, padding: same",
                         "avg_pool2d, pool_size: 3, strides: 2, padding: same",
                         "global_avg_pool2d",
                         "global_max_pool2d",
                         "softmax",
                         "log_softmax, axis: 1",
                         "cumsum, axis: 2",
                         "reduce_sum, axis: 1",
                         "reduce_mean, axis: [0, 2]",
                         "reduce_max, axis: 3",
                         "reduce_min, axis: 1",
                         "reduce_prod, axis: 0",
                         "batch_norm, training: true",
                         "batch_norm",
                         "group_norm, groups: 2",
                         "group_norm, groups: 2, strided_channel_grouping: true",
                         "instance_norm",
                         "layer_norm",
                         "rms_norm",
                         "dropout, rate: 0.4, training: true",
                         "dropout, rate: 0.4, noise_shape: [2, 1, 1, 4], training: true",
                         "flatten",
                         "transpose, perm: [3, 0, 2, 1]",
                         "zero_padding2d, padding: 1",
                         "concat, inputs: [x, x], axis: 1",
                         "slice, begin: [0, 1, 0, 1], size: [2, 2, 2, 2], strides: [1, 1, 2, 1]"}) {
    check_both_forms("x: [2, 3, 3, 4]", fmt::format("{{name: y, op: {}}}", op));
  }
  check_both_forms("a: [2, 4, 3], b: [4, 5]", "{name: y, op: matmul, inputs: [a, b], transpose_a: true}");
  check_both_forms("a: [3, 5], b: [3, 5]", "{name: y, op: softmax_cross_entropy, inputs: [a, b]}");
  check_both_forms(
      "q: [2, 3, 4], v: [2, 5, 3]",
      "{name: y, op: multi_head_attention, inputs: [q, v], num_heads: 2, key_dim: 3, value_dim: 2}");
  check_both_forms(
      "x: [2, 5, 3]",
      "{name: y, op: grouped_query_attention, head_dim: 2, num_query_heads: 4, num_key_value_heads: 2, "
      "use_causal_mask: true, rotary_wavelength: 10, block_size: 2}");
  for (const int factor : {1, 3}) {
    for (const int slices : {1, 4}) {
      check_both_forms("ids: {shape: [2, 4], dtype: int32}, labels: {shape: [2, 4], dtype: int32}",
                       fmt::format("{{name: e, op: embedding, inputs: [ids], input_dim: 6, output_dim: 4, "
                                   "serialization_factor: {}}}, {{name: d, op: dense, tied_to: e}}, "
                                   "{{name: y, op: softmax_cross_entropy, inputs: [d, labels], slices: {}}}",
                                   factor, slices));
    }
  }
}

TEST_CASE("gradients of recurrent layers match finite differences") {
  const std::string inputs = "x: [3, 4, 2], h: [3, 3], c: [3, 3], n: {shape: [3], dtype: int32}";
  for (const std::string cell : {"lstm", "gru", "gru, reset_after: false"}) {
    const std::string states = cell == "lstm" ? "h, c" : "h";
    for (const std::string& arguments :
         std::vector<std::string>{"inputs: [x], use_bias: false, recurrent_activation: hard_sigmoid",
                                  "inputs: [x, " + states + "], return_sequences: true, recompute: true",
                                  "inputs: [x, " + states + ", n], go_backwards: true",
                                  "inputs: [x, n], bidirectional: true, return_sequences: true"}) {
      check_both_forms(inputs, fmt::format("{{name: y, op: {}, units: 3, {}}}", cell, arguments));
    }
  }
  check_both_forms(inputs,
                   "{name: r, op: lstm, inputs: [x, h, c, n], units: 3, return_state: true}, {name: y, op: "
                   "identity, inputs: ['r:2']}");
}

TEST_CASE("dropout draws its forward mask again in the backward pass, at its rate") {
  constexpr double kElements = 40'000;
  const std::string recompute = GENERATE("false", "true");
  const compiler::Model model = model_of(
      "inputs: {x: [200, 200]}\nlayers: [{name: y, op: dropout, rate: 0.3, training: true}, {op: relu}, {op: "
      "relu}, {name: loss, op: reduce_sum}]",
      {{"plan.recompute", recompute}});
  const HostTensor ones =
      HostTensor::from_doubles(memory::DType::Float32, {200, 200}, std::vector<double>(40'000, 1));
  const Simulated run = simulate(model, preset("ipu-mk2"), {{"y"}, "loss", {"x"}}, {{"x", ones}});
  const std::vector<double> y = run.values.at("y").doubles();
  CHECK(largest_error(run.gradients.at("x"), y) == 0);
  const double dropped = static_cast<double>(std::ranges::count(y, 0.0)) / kElements;
  CHECK(dropped == Approx(0.3).margin(4 * std::sqrt(0.3 * 0.7 / kElements)));
}

TEST_CASE("an LSTM follows its equations, holds its state beyond a length, and runs backwards") {
  const bool backwards = GENERATE(false, true);
  const compiler::Model model =
      model_of(fmt::format("inputs: {{x: [1, 5, 1], n: {{shape: [1], dtype: int32}}}}\n"
                           "layers: [{{name: y, op: lstm, inputs: [x, n], units: 1, return_sequences: true, "
                           "return_state: true, go_backwards: {}}}]",
                           backwards));
  Random random(5);
  sim::NamedTensors feeds = random_feeds(model, random);
  feeds["n"] = HostTensor::from_doubles(memory::DType::Int32, {1}, std::vector{3.0});
  const auto at = [&](const char* name, int index) { return feeds.at(name).doubles()[index]; };
  const auto sigmoid = [](double z) { return 1 / (1 + std::exp(-z)); };
  std::vector<double> sequence(5);
  double h = 0;
  double c = 0;
  for (int turn = 0; turn < 3; ++turn) {
    const int step = backwards ? 2 - turn : turn;
    const auto z = [&](int gate) {
      return at("x", step) * at("y/kernel", gate) + h * at("y/recurrent_kernel", gate) + at("y/bias", gate);
    };
    c = sigmoid(z(1)) * c + sigmoid(z(0)) * std::tanh(z(2));
    h = sequence[backwards ? 4 - step : step] = sigmoid(z(3)) * std::tanh(c);
  }
  const sim::NamedTensors got =
      simulate(model, random_machine(random), {.fetches = {"y", "y:1", "y:2"}}, feeds).values;
  CHECK(largest_error(got.at("y"), sequence) < 1e-6);
  CHECK(largest_error(got.at("y:1"), {h}) < 1e-6);
  CHECK(largest_error(got.at("y:2"), {c}) < 1e-6);
}

TEST_CASE("attention weighs each head's values by the softmax of its scaled scores") {
  constexpr int kPositions = 3;
  constexpr int kWidth = 4;
  const compiler::Model model = model_of(
      "inputs: {x: [1, 3, 4]}\nlayers: [{name: y, op: multi_head_attention, num_heads: 2, key_dim: 2}]");
  Random random(7);
  const sim::NamedTensors feeds = random_feeds(model, random);
  const auto project = [&](const std::vector<double>& x, const std::string& role) {
    const std::vector<double> kernel = feeds.at("y/" + role + "/kernel").doubles();
    std::vector<double> y;
    for (int i = 0; i < kPositions * kWidth; ++i) {
      y.push_back(feeds.at("y/" + role + "/bias").doubles()[i % kWidth]);
      for (int k = 0; k < kWidth; ++k) y[i] += x[i / kWidth * kWidth + k] * kernel[k * kWidth + i % kWidth];
    }
    return y;
  };
  const std::vector<double> x = feeds.at("x").doubles();
  const std::vector<double> query = project(x, "query");
  const std::vector<double> key = project(x, "key");
  const std::vector<double> value = project(x, "value");
  std::vector<double> attended(x.size());
  for (int i = 0; i < kPositions * kWidth; ++i) {
    double total = 0;
    for (int other = 0; other < kPositions; ++other) {
      const int q = i / 2 * 2;
      const int k = other * kWidth + q % kWidth;
      const double weight = std::exp((query[q] * key[k] + query[q + 1] * key[k + 1]) / std::sqrt(2.0));
      attended[i] += weight * value[other * kWidth + i % kWidth];
      total += weight;
    }
    attended[i] /= total;
  }
  const Simulated run = simulate(model, random_machine(random), {.fetches = {"y"}}, feeds);
  CHECK(largest_error(run.values.at("y"), project(attended, "attention_output")) < 1e-5);
}

TEST_CASE("a reduction with partials on many tiles sums them all") {
  Random random(11);
  const compiler::Model model =
      model_of("inputs: {x: [37, 11, 70]}\nlayers: [{name: y, op: reduce_sum, axis: [0, 1]}]");
  const HostTensor x = random_tensor(random, {memory::DType::Float32, {37, 11, 70}});
  const std::vector<double> elements = x.doubles();
  std::vector<double> sums(70);
  for (std::size_t i = 0; i < elements.size(); ++i) sums[i % sums.size()] += elements[i];
  const tiles::Target target =
      preset("ipu-mk2", {fmt::format("arch.tiles.count={}", GENERATE(33, 101, 1472))});
  CHECK(largest_error(simulate(model, target, {.fetches = {"y"}}, {{"x", x}}).values.at("y"), sums) == 0);
}

}  // namespace
}  // namespace tilesim::testing
