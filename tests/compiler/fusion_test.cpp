#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include <cmath>

#include "kernels/gather/gather.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::compiler {
namespace {

using testing::pick;

std::ptrdiff_t passes_in(const traces::Report& report) {
  return std::ranges::count(report.steps, "compute", &traces::StepReport::kind);
}

tiles::Target one_tile_ipu() { return testing::preset("ipu-mk2", {"arch.tiles.count=1"}); }

HostTensor floats_of(const Dims& shape, const std::vector<double>& values) {
  return HostTensor::from_doubles(DType::Float32, shape, values);
}

nlohmann::json report_of_text(const std::string& model, const std::vector<std::string>& options = {}) {
  const testing::CliResult result = testing::run_yaml(testing::TempFolder(), "format: 1\n" + model, options);
  INFO(result.err);
  REQUIRE(result.status == 0);
  return nlohmann::json::parse(result.out);
}

/// Maps, views and reductions, which read any earlier tensor of [4, 6, 6].
Tensor random_vector_graph(testing::Random& random, Tensors pool) {
  const Dims shape = pool.front().shape();
  const auto any = [&] {
    return pool[pick(random, std::max<Index>(0, std::ssize(pool) - 3), std::ssize(pool) - 1)];
  };
  const Expr x = Expr::operand(0);
  for (int node = 0; node < 14; ++node) {
    const Tensor a = any();
    const Tensor b = any();
    const Index axis = pick(random, 0, 2);
    switch (pick(random, 0, 8)) {
      case 0: pool.push_back(apply(Fn::Tanh, {a})); break;
      case 1: pool.push_back(a + b); break;
      case 2: pool.push_back(a * apply(Fn::Sigmoid, {b})); break;
      case 3: pool.push_back(map("scale", {a}, 0.5 * x - 0.25)); break;
      case 4: pool.push_back(transpose(a, {0, 2, 1})); break;
      case 5: pool.push_back(reshape(apply(Fn::Sin, {reshape(a, {2, 72})}), shape)); break;
      case 6: pool.push_back(a - reduce(Reduction::Mean, b, {axis}, true)); break;
      case 7:
        pool.push_back(
            a * expand_dims(map("shrink", {reduce(Reduction::Sum, b * b, {axis})}, call(Fn::Rsqrt, x + 1)),
                            axis));
        break;
      default: pool.push_back(apply(Fn::Select, {apply(Fn::Less, {pool[0], pool[1]}), a, b}));
    }
  }
  return pool.back() + pool[pick(random, 0, std::ssize(pool) - 1)];
}

TEST_CASE("fusion keeps the values and gradients of random graphs") {
  testing::Random random(GENERATE(range(1, 25)));
  Model model;
  Tensors inputs;
  sim::NamedTensors feeds;
  for (const char* name : {"a", "b"}) {
    inputs.push_back(model.graph.input(name, {DType::Float32, {4, 6, 6}}));
    inputs.back().info().trainable = true;
    feeds[name] = testing::random_tensor(random, inputs.back().type());
  }
  const Tensor y = random_vector_graph(random, inputs);
  model.graph.name(y, "y");
  model.graph.name(reduce(Reduction::Mean, y * inputs[0] * inputs[1], {0, 1, 2}), "loss");
  const Request request = pick(random, 0, 1) == 0 ? Request{{"y"}} : Request{{"loss"}, "loss", {"a", "b"}};
  const tiles::Target target = testing::random_machine(random);
  const testing::Simulated fused = testing::simulate(model, target, request, feeds);
  model.plan.implementation = Implementation::Generic;
  const testing::Simulated apart = testing::simulate(model, target, request, feeds);
  for (const auto& [name, value] : apart.values)
    CHECK(testing::largest_error(fused.values.at(name), value.doubles()) < 1e-4);
  for (const auto& [name, value] : apart.gradients)
    CHECK(testing::largest_error(fused.gradients.at(name), value.doubles()) < 1e-4);
  CHECK(passes_in(fused.report) <= passes_in(apart.report));
}

TEST_CASE("fusion makes one pass of five maps, in the bytes of its input") {
  Model model;
  Tensor y = model.graph.input("x", {DType::Float16, {256, 256}});
  for (const Fn fn : {Fn::Abs, Fn::Sqrt, Fn::Neg, Fn::Exp, Fn::Relu}) y = apply(fn, {y});
  model.graph.name(y, "y");
  const traces::Report report = testing::time_model(model, one_tile_ipu(), {{"y"}});
  CHECK(passes_in(report) == 1);
  CHECK(report.memory.peak_tile_bytes < y.type().bytes() + 8 * kKiB);
  model.plan.implementation = Implementation::Generic;
  CHECK(passes_in(testing::time_model(model, one_tile_ipu(), {{"y"}})) == 5);
}

TEST_CASE("fusion takes maps into and out of a reduction") {
  Model model;
  const Tensor difference =
      model.graph.input("a", {DType::Float32, {2, 2}}) - model.graph.input("b", {DType::Float32, {2}});
  model.graph.name(apply(Fn::Sqrt, {reduce(Reduction::Sum, difference * difference, {1})}), "y");
  const testing::Simulated run =
      testing::simulate(model, one_tile_ipu(), {{"y"}},
                        {{"a", floats_of({2, 2}, {4, 6, 6, 14})}, {"b", floats_of({2}, {1, 2})}});
  CHECK(run.values.at("y").doubles() == std::vector<double>{5, 13});
  CHECK(passes_in(run.report) == 1);
}

TEST_CASE("fusion keeps the rounding of a cast") {
  const auto [dtype, rounded] = GENERATE(table<DType, double>(
      {{DType::Float16, 2050}, {DType::BFloat16, 2048}, {DType::Int32, 2049}, {DType::Bool, 1}}));
  Model model;
  model.graph.name(cast(cast(model.graph.input("x", {DType::Float32, {1}}), dtype), DType::Float32), "y");
  CHECK(testing::simulate(model, one_tile_ipu(), {{"y"}}, {{"x", floats_of({1}, {2049.5})}})
            .values.at("y")
            .doubles()[0] == rounded);
}

TEST_CASE("fusion computes no value twice that is compared") {
  Model model;
  const Tensor scaled = map("scale", {model.graph.input("x", {DType::Float16, {3}})}, Expr::operand(0) * 0.3);
  model.graph.name(argmax(scaled, 0), "y");
  const HostTensor x = floats_of({3}, {1, 7, 2}).as(DType::Float16);
  CHECK(testing::simulate(model, one_tile_ipu(), {{"y"}}, {{"x", x}}).values.at("y").doubles()[0] == 1);
}

TEST_CASE("fusion folds what depends on weights alone, but widens no weight") {
  Model model;
  Graph& graph = model.graph;
  const Tensor x = graph.input("x", {DType::Float32, {2}});
  const Tensor w = graph.weight("w", {DType::Float32, {2, 2}}, {});
  graph.name(x * apply(Fn::Sqrt, {reduce(Reduction::Sum, matmul(w, w), {0})}), "y");
  graph.name(x + cast(graph.weight("narrow", {DType::Float16, {2}}, {}), DType::Float32), "z");
  const testing::Simulated run =
      testing::simulate(model, one_tile_ipu(), {{"y"}},
                        {{"x", floats_of({2}, {1, 10})}, {"w", floats_of({2, 2}, {2, 0, 0, 3})}});
  CHECK(run.values.at("y").doubles() == std::vector<double>{2, 30});
  CHECK(passes_in(run.report) == 1);
  const auto rewrites = testing::time_model(model, one_tile_ipu(), {{"z"}}).decisions.rewrites;
  CHECK(std::ranges::count(rewrites, "fold_weights", &traces::Rewrite::rule) == 0);
}

TEST_CASE("fusion leaves repeated keys uncopied") {
  constexpr Index kKeys = 512;
  testing::Random random(1);
  Model model;
  const Tensor q = model.graph.input("q", {DType::Float32, {1, 8, 1, 16}});
  const Tensor k = model.graph.input("k", {DType::Float32, {1, 2, kKeys, 16}});
  const Tensor repeated = reshape(broadcast_to(expand_dims(k, 2), {1, 2, 4, kKeys, 16}), {1, 8, kKeys, 16});
  model.graph.name(matmul(q, repeated, false, true), "y");
  const sim::NamedTensors feeds{{"q", testing::random_tensor(random, q.type())},
                                {"k", testing::random_tensor(random, k.type())}};
  const std::vector<double> queries = feeds.at("q").doubles();
  const std::vector<double> keys = feeds.at("k").doubles();
  std::vector<double> scores(8 * kKeys);
  for (Index term = 0; term < 8 * kKeys * 16; ++term) {
    const Index head = term / (kKeys * 16);
    scores[term / 16] += queries[head * 16 + term % 16] * keys[head / 4 * kKeys * 16 + term % (kKeys * 16)];
  }
  const testing::Simulated run = testing::simulate(model, one_tile_ipu(), {{"y"}}, feeds);
  CHECK(testing::largest_error(run.values.at("y"), scores) < 1e-5);
  CHECK(run.report.memory.peak_tile_bytes < repeated.type().bytes());
}

TEST_CASE("plans: an optimised norm takes fewer cycles than a generic or a fused one") {
  const std::string op = GENERATE("instance_norm", "layer_norm", "batch_norm");
  const auto cycles = [&](const std::string& implementation) {
    return report_of_text(
               "dtype: float16\ninputs: {x: {shape: [8, 28, 28, 192], requires_grad: true}}\nlayers: [{op: " +
                   op + "}, {name: loss, op: reduce_sum}]\ntraining: {loss: loss}",
               {"--set", "plan.implementation=" + implementation})["cycles"]["total"]
        .get<Cycles>();
  };
  CHECK(cycles("optimized") < cycles("generic"));
  CHECK(cycles("optimized") < cycles("fused"));
}

TEST_CASE("plans: a wide kernel's backward pass multiplies no padding") {
  const nlohmann::json report = report_of_text(R"(dtype: float16
inputs: {x: {shape: [64, 56, 128, 1], requires_grad: true}}
layers: [{name: y, op: conv2d, filters: 128, kernel_size: [3, 128], use_bias: false}, {name: loss, op: reduce_sum}]
training: {loss: loss})");
  const nlohmann::json& layer = report["layers"][0];
  INFO(layer.dump());
  CHECK(layer["flops"].get<double>() == Approx(3 * 2.0 * 64 * 54 * 128 * 3 * 128).epsilon(0.001));
  CHECK(layer["phases"]["backward"].get<double>() < 4 * layer["phases"]["forward"].get<double>());
}

TEST_CASE("plans: a transposed convolution counts each tap on each pixel once, and scatters rightly") {
  testing::Random random(GENERATE(range(1, 13)));
  const Index groups = pick(random, 1, 2);
  Window window;
  Dims shape{1, 0, 0, 2 * groups};
  for (const int axis : {0, 1}) {
    window[axis] = {pick(random, 3, 7), pick(random, 1, 2), 1, pick(random, 0, 1), pick(random, 0, 1)};
    shape[axis + 1] = window[axis].size + pick(random, 0, 3);
  }
  const Dims pixels{window[0].output_extent(shape[1]), window[1].output_extent(shape[2])};
  Model model;
  const Tensor x = model.graph.input("x", {DType::Float32, {1, pixels[0], pixels[1], 3 * groups}});
  const Tensor w = model.graph.input("w", {DType::Float32, {window[0].size, window[1].size, 2, 3 * groups}});
  model.graph.name(conv2d_input_gradient(x, w, window, groups, shape), "y");
  const sim::NamedTensors feeds{{"x", testing::random_tensor(random, x.type())},
                                {"w", testing::random_tensor(random, w.type())}};
  const std::vector<double> xs = feeds.at("x").doubles();
  const std::vector<double> ws = feeds.at("w").doubles();
  std::vector<double> y(shape.product());
  const Dims loops = pixels.joined(w.shape());
  Dims at = Dims::filled(loops.size(), 0);
  do {
    const Index row = window[0].first_input(at[0]) + at[2];
    const Index column = window[1].first_input(at[1]) + at[3];
    if (row < 0 || row >= shape[1] || column < 0 || column >= shape[2]) continue;
    y[(row * shape[2] + column) * shape[3] + at[5] / 3 * 2 + at[4]] +=
        xs[(at[0] * pixels[1] + at[1]) * loops[5] + at[5]] *
        ws[((at[2] * loops[3] + at[3]) * 2 + at[4]) * loops[5] + at[5]];
  } while (advance(at, loops));
  const testing::Simulated run = testing::simulate(model, testing::random_machine(random), {{"y"}}, feeds);
  CHECK(testing::largest_error(run.values.at("y"), y) < 1e-4);
  // Adding up the stretches counts too.
  CHECK(run.report.flops >= 2 * loops.product());
  CHECK(run.report.flops <= 3 * loops.product());
}

TEST_CASE("plans: short rows share a wide vector") {
  const auto cycles = [](const std::string& bytes) {
    return report_of_text(
               "dtype: bfloat16\ninputs: {x: [12, 197, 197]}\nlayers: [{op: softmax}]\nplan: {placement: "
               "tcm}",
               {"--arch", "tpu-v4", "--set", "arch.tiles.vector.bytes=" + bytes})["cycles"]["compute"]
        .get<Cycles>();
  };
  CHECK(8 * cycles("16384") < cycles("512"));
}

TEST_CASE("plans: a dropout mask does not depend on the implementation") {
  const auto mask = [](const std::string& implementation) {
    const testing::TempFolder folder;
    const testing::CliResult result =
        testing::run_yaml(folder, R"(format: 1
inputs: {ids: {shape: [8, 3], dtype: int32}}
layers:
  - {op: embedding, input_dim: 8, output_dim: 4, serialization_factor: 2}
  - {name: d, op: dropout, rate: 0.5, training: true})",
                          {"--fetch", "d", "--set", "plan.implementation=" + implementation});
    return folder.read("out/" + nlohmann::json::parse(result.out)["values"]["d"].get<std::string>());
  };
  CHECK(mask("generic") == mask("optimized"));
}

TEST_CASE("plans: a base's layers keep their input when a file adds another") {
  const testing::TempFolder folder;
  folder.write("base.yaml", "format: 1\ninputs: {x: [4, 8]}\nlayers: [{name: logits, op: dense, units: 3}]");
  const std::string loss =
      "\nlayers: [{name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}]\ntraining: {loss: loss}";
  CHECK(testing::run_yaml(
            folder, "format: 1\nextends: base.yaml\ninputs: {labels: {shape: [4], dtype: int32}}" + loss)
            .status == 0);
  CHECK_THAT(
      testing::run_yaml(
          folder, "format: 1\nextends: llama-8b\ninputs: {labels: {shape: [1, 1], dtype: int32}}" + loss)
          .err,
      Catch::Contains("trains") && Catch::Contains("cache"));
}

TEST_CASE("plans: weight_dtype narrows what is only multiplied by, behind any views") {
  Model model;
  Graph& graph = model.graph;
  const Tensor x = graph.input("x", {DType::Float16, {1, 64}});
  const auto weight = [&](const char* name) { return graph.weight(name, {DType::Float16, {64, 64}}, {}); };
  const Tensor joined = concat({transpose(weight("a"), {1, 0}), weight("b")}, 1);
  const Tensor added = weight("added");
  graph.name(matmul(matmul(x, added) + added, joined), "y");
  model.plan.weight_dtype = DType::Int4;
  Bytes weights = 0;
  for (const traces::VariableReport& variable : testing::time_model(model, one_tile_ipu(), {{"y"}}).variables)
    weights += variable.category == traces::Category::Weights ? variable.bytes : 0;
  // One matrix of 16 bits, two of 4, and a float32 scale for each of their columns.
  CHECK(weights == 64 * 64 * 3 + 128 * 4);
}

TEST_CASE("Each phase of a transposed convolution takes the bias itself") {
  Model model;
  Graph& graph = model.graph;
  const Tensor x = graph.input("x", {DType::Float32, {1, 1, 2, 1}});
  const Tensor kernel = graph.constant(floats_of({2, 2, 2, 1}, {1, 2, 3, 4, 5, 6, 7, 8}));
  const Tensor bias = graph.constant(floats_of({2}, {100, 200}));
  const graph::Slide slide{2, 2};
  graph.name(conv2d_input_gradient(x, kernel, {slide, slide}, 1, {1, 2, 4, 2}) + bias, "y");
  const testing::Simulated run =
      testing::simulate(model, one_tile_ipu(), {{"y"}}, {{"x", floats_of({1, 1, 2, 1}, {1, 10})}});
  // Each input element times the kernel, side by side.
  CHECK(run.values.at("y").doubles() ==
        std::vector<double>{101, 202, 103, 204, 110, 220, 130, 240, 105, 206, 107, 208, 150, 260, 170, 280});
  CHECK(std::ranges::count(run.report.decisions.rewrites, "fuse_into_phases", &traces::Rewrite::rule) == 1);
}

TEST_CASE("plans: weight_dtype narrows experts") {
  const auto bytes = [](const std::string& dtype) {
    return report_of_text(
               "dtype: float16\ninputs: {x: [8, 256]}\nlayers: [{op: mixture_of_experts, units: "
               "1024}]\nplan: {replicas: 2, placement: main" +
                   dtype + "}",
               {"--arch", "tpu-v4"})["traffic"]["main_bytes"]
        .get<double>();
  };
  CHECK(bytes("") - bytes(", weight_dtype: int4") == Approx(2 * 2 * 256 * 1024 * 1.5).epsilon(0.01));
}

}  // namespace
}  // namespace tilesim::compiler
