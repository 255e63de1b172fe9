#include "kernels/product/product.hpp"

#include <catch2/catch.hpp>

#include "compiler/executable.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::kernels {
namespace {

using testing::largest_error;
using testing::pick;
using testing::preset;
using testing::Random;
using testing::random_tensor;

struct ConvolutionCase {
  Dims image;
  Index filters = 1;
  Index groups = 1;
  Window window;
  DType dtype = DType::Float32;

  Dims kernel() const { return {window[0].size, window[1].size, image[3] / groups, filters}; }

  compiler::Model model() const {
    compiler::Model model{.outputs = {"y"}};
    Graph& graph = model.graph;
    graph.name(
        conv2d(graph.input("x", {dtype, image}), graph.weight("w", {dtype, kernel()}, {}), window, groups),
        "y");
    return model;
  }

  std::vector<double> reference(const std::vector<double>& x, const std::vector<double>& w) const {
    const Dims shape{image[0], window[0].output_extent(image[1]), window[1].output_extent(image[2]), filters};
    const Dims summed = kernel().sub(0, 3);
    std::vector<double> y;
    Dims at{0, 0, 0, 0};
    do {
      double sum = 0;
      Dims tap{0, 0, 0};
      do {
        const Index row = at[1] * window[0].stride - window[0].pad_before + tap[0] * window[0].dilation;
        const Index column = at[2] * window[1].stride - window[1].pad_before + tap[1] * window[1].dilation;
        if (row < 0 || row >= image[1] || column < 0 || column >= image[2]) continue;
        const Index channel = at[3] / (filters / groups) * summed[2] + tap[2];
        sum += x[((at[0] * image[1] + row) * image[2] + column) * image[3] + channel] *
               w[((tap[0] * summed[1] + tap[1]) * summed[2] + tap[2]) * filters + at[3]];
      } while (advance(tap, summed));
      y.push_back(sum);
    } while (advance(at, shape));
    return y;
  }
};

ConvolutionCase random_convolution(Random& random) {
  ConvolutionCase drawn;
  drawn.groups = pick(random, 0, 2) == 0 ? pick(random, 2, 5) : 1;
  drawn.filters = drawn.groups * pick(random, 1, drawn.groups == 1 ? 20 : 3);
  drawn.image = {pick(random, 1, 3), 0, 0, drawn.groups * pick(random, 1, drawn.groups == 1 ? 20 : 3)};
  for (int axis = 0; axis < 2; ++axis) {
    Slide& slide = drawn.window[axis];
    slide = {pick(random, 1, 3), pick(random, 1, 3), pick(random, 1, 2),
             pick(random, 0, 1) * pick(random, 0, 3), pick(random, 0, 2)};
    drawn.image[axis + 1] = slide.reach() + pick(random, 0, 8);
  }
  drawn.dtype = std::array{DType::Float32, DType::Float16, DType::BFloat16}[pick(random, 0, 2)];
  return drawn;
}

compiler::Model matmul_model(DType dtype, const Dims& a, const Dims& b, bool transpose_a = false,
                             bool transpose_b = false) {
  compiler::Model model{.outputs = {"y"}};
  Graph& graph = model.graph;
  graph.name(matmul(graph.input("a", {dtype, a}), graph.input("b", {dtype, b}), transpose_a, transpose_b),
             "y");
  return model;
}

Index macs_of(const compiler::Executable& executable) {
  Index macs = 0;
  const tiles::LoadedProgram& loaded = executable.stages[0].loaded;
  const std::vector<Index> runs = count_runs(loaded.program);
  for (std::size_t step = 0; step < runs.size(); ++step) macs += loaded.pricing.steps[step].macs * runs[step];
  return macs;
}

/// Sums of the tests' values are exact in float32, so only the result is rounded.
void check_product(const compiler::Model& model, const tiles::Target& target, const sim::NamedTensors& feeds,
                   const std::vector<double>& want, Index macs) {
  const DType dtype = feeds.begin()->second.dtype;
  const testing::Simulated run = testing::simulate(model, target, {.fetches = {"y"}}, feeds);
  REQUIRE(largest_error(run.values.at("y"),
                        HostTensor::from_doubles(dtype, {std::ssize(want)}, want).doubles()) == 0);
  REQUIRE(macs_of(compiler::compile(model, target, {}, false)) == macs);
  REQUIRE(run.report.flops == 2 * macs);

  const traces::Report timed = testing::time_model(model, target);
  REQUIRE(timed.cycles == run.report.cycles);
  REQUIRE(timed.memory.peak_tile_bytes == run.report.memory.peak_tile_bytes);
  REQUIRE(std::ranges::min(timed.cycles.counts) >= 0);
  Cycles steps = 0;
  for (const traces::StepReport& step : timed.steps) steps += step.cycles;
  REQUIRE(steps == timed.cycles.total());
  REQUIRE(timed.timeline.back().start + timed.timeline.back().cycles == steps);
  const auto computing = static_cast<double>(timed.cycles[traces::Activity::Compute]);
  REQUIRE(static_cast<double>(macs) <=
          computing * peak_macs_per_cycle(target.tiles, dtype, DType::Float32) * target.tiles.count);
}

/// A small TCM and a tight allowance make the planner split over time too.
tiles::Target random_tight_machine(Random& random, compiler::Model& model) {
  tiles::Target target = testing::random_machine(random);
  target.tcm.size = 96 * kKiB;
  target.tiles.code = {};
  model.plan.temporary_memory = pick(random, 0, 1) == 0 ? 0.6 : 0.001;
  return target;
}

}  // namespace

TEST_CASE("Convolutions equal plain loops on random shapes and machines") {
  Random random(4);
  for (int trial = 0; trial < 250; ++trial) {
    const ConvolutionCase drawn = random_convolution(random);
    compiler::Model model = drawn.model();
    const tiles::Target target = random_tight_machine(random, model);
    const sim::NamedTensors feeds{{"x", random_tensor(random, {drawn.dtype, drawn.image})},
                                  {"w", random_tensor(random, {drawn.dtype, drawn.kernel()})}};
    const std::vector<double> want = drawn.reference(feeds.at("x").doubles(), feeds.at("w").doubles());
    CAPTURE(trial);
    check_product(model, target, feeds, want, std::ssize(want) * drawn.kernel().sub(0, 3).product());
  }
}

TEST_CASE("Matrix products equal plain loops, batched and transposed") {
  Random random(5);
  for (int trial = 0; trial < 120; ++trial) {
    const Index groups = pick(random, 1, 3);
    const Index m = pick(random, 1, 30);
    const Index k = pick(random, 1, 70);
    const Index n = pick(random, 1, 30);
    const bool transpose_a = trial % 2 == 1;
    const bool transpose_b = trial % 4 >= 2;
    const Index b_groups = pick(random, 0, 1) == 0 ? 1 : groups;
    const TensorType a_type{DType::Float16, transpose_a ? Dims{groups, k, m} : Dims{groups, m, k}};
    const TensorType b_type{DType::Float16, transpose_b ? Dims{b_groups, n, k} : Dims{b_groups, k, n}};
    compiler::Model model =
        matmul_model(DType::Float16, a_type.shape, b_type.shape, transpose_a, transpose_b);
    const tiles::Target target = random_tight_machine(random, model);
    const sim::NamedTensors feeds{{"a", random_tensor(random, a_type)}, {"b", random_tensor(random, b_type)}};
    const std::vector<double> a = feeds.at("a").doubles();
    const std::vector<double> b = feeds.at("b").doubles();
    std::vector<double> want(groups * m * n);
    Dims at{0, 0, 0, 0};
    do {
      const Index row = at[1];
      const Index column = at[2];
      want[(at[0] * m + row) * n + column] +=
          a[at[0] * m * k + (transpose_a ? at[3] * m + row : row * k + at[3])] *
          b[at[0] % b_groups * k * n + (transpose_b ? column * k + at[3] : at[3] * n + column)];
    } while (advance(at, {groups, m, n, k}));
    CAPTURE(trial);
    check_product(model, target, feeds, want, groups * m * k * n);
  }
}

TEST_CASE("A 4 x 4 array takes the cycles that one counts by hand") {
  const tiles::Target array = preset(
      "ipu-mk2", {"arch.tiles.count=1", "arch.tiles.matrix.row_grain=1", "arch.tiles.matrix.start_cycles=0",
                  "arch.tiles.matrix.block_cycles=0", "arch.tiles.matrix.drain_cycles=6",
                  "arch.tiles.matrix.load_bytes_per_cycle=16", "arch.tiles.matrix.packs_operands=false",
                  "arch.tiles.matrix.zeroes_partials=false",
                  ("arch.tiles.matrix.modes=[{input: float32, partials: float32, block_in: 4, block_out: 4, "
                   "row_cycles: 1}]")});
  const auto cycles = [&](Index m, Index k, Index n) {
    return testing::time_model(matmul_model(DType::Float32, {m, k}, {k, n}), array).cycles.total();
  };
  // For each block: 4 cycles to load its 64 bytes, one for each row, and 6 to fill and drain.
  CHECK(cycles(4, 4, 4) == 4 + 4 + 6);
  CHECK(cycles(9, 4, 4) == 4 + 9 + 6);
  CHECK(cycles(20, 8, 5) == 4 * (4 + 20 + 6));
}

TEST_CASE("Float16 partials round between blocks, and float32 partials do not") {
  // 2048 + 1 is no float16, so each later block's 1 is lost.
  std::vector<float> b(48 * 16);
  std::fill_n(b.begin(), 16, 2048);
  std::fill_n(b.begin() + 16 * 16, 16, 1);
  std::fill_n(b.begin() + 32 * 16, 16, 1);
  const sim::NamedTensors feeds{
      {"a", HostTensor::from_floats(DType::Float16, {64, 48}, std::vector<float>(64 * 48, 1))},
      {"b", HostTensor::from_floats(DType::Float16, {48, 16}, b)}};
  compiler::Model model = matmul_model(DType::Float16, {64, 48}, {48, 16});
  const tiles::Target tile = preset("ipu-mk2", {"arch.tiles.count=1"});
  CHECK(testing::simulate(model, tile, {.fetches = {"y"}}, feeds).values.at("y").floats()[0] == 2050);
  model.plan.partials = DType::Float16;
  CHECK(testing::simulate(model, tile, {.fetches = {"y"}}, feeds).values.at("y").floats()[0] == 2048);
}

TEST_CASE("Groups divide a convolution's work and weights") {
  const Index groups = GENERATE(1, 2, 8);
  Random random(6);
  const ConvolutionCase drawn{{1, 6, 6, 8}, 8, groups, {Slide{3}, Slide{3}}};
  const sim::NamedTensors feeds{{"x", random_tensor(random, {drawn.dtype, drawn.image})},
                                {"w", random_tensor(random, {drawn.dtype, drawn.kernel()})}};
  const tiles::Target target = preset("ipu-mk2", {"arch.tiles.count=16"});
  check_product(drawn.model(), target, feeds,
                drawn.reference(feeds.at("x").doubles(), feeds.at("w").doubles()), 16 * 8 * 9 * 8 / groups);
  CHECK(testing::time_model(drawn.model(), target).steps[0].live[traces::Category::Weights] ==
        4 * 9 * 8 * 8 / groups);
}

TEST_CASE("An operand that is scattered over many tiles is collected in two exchanges") {
  constexpr Index kSize = 256;
  compiler::Model model{.outputs = {"y"}};
  Graph& graph = model.graph;
  // The ReLU leaves a row on each tile, and each tile of the product wants some columns of all rows.
  const Tensor rows = apply(Fn::Relu, {graph.input("a", {DType::Float16, {kSize, kSize}})});
  graph.name(matmul(rows, rows, true), "y");
  Random random(7);
  const HostTensor a = random_tensor(random, {DType::Float16, {kSize, kSize}});
  const std::vector<double> values = a.doubles();
  std::vector<double> want(kSize * kSize);
  for (Index i = 0; i < kSize * kSize; ++i) {
    for (Index row = 0; row < kSize; ++row)
      want[i] +=
          std::max(0.0, values[row * kSize + i / kSize]) * std::max(0.0, values[row * kSize + i % kSize]);
  }
  const testing::Simulated run =
      testing::simulate(model, preset("ipu-mk2", {"arch.tiles.count=256"}), {.fetches = {"y"}}, {{"a", a}});
  CHECK(largest_error(run.values.at("y"), want) < 0.05);
  CHECK(std::ranges::any_of(run.report.variables, [](const traces::VariableReport& variable) {
    return variable.name.ends_with("/copy") && variable.category == traces::Category::Temporaries;
  }));
}

TEST_CASE("Padding is never fetched, and weights are loaded once for any batch") {
  const Slide valid{7, 2};
  const Slide same = valid.with_same_padding(224);
  CHECK(valid.output_extent(224) == 109);
  CHECK(same.output_extent(224) == 112);
  const Index batch = GENERATE(1, 3, 8);
  compiler::Model model = ConvolutionCase{{batch, 224, 224, 3}, 64, 1, {same, same}, DType::Float16}.model();
  const traces::Report report = testing::time_model(
      model, preset("tpu-v5e", {"arch.memory.tcm.persistent=false", "arch.memory.main.bandwidth=1e15"}));
  CHECK(report.flops == 2 * batch * 112 * 112 * 64 * 147);
  CHECK(report.traffic.main_bytes == 2 * (batch * (224 * 224 * 3 + 112 * 112 * 64) + 147 * 64));
}

TEST_CASE(
    "Products of one element and of over 2^32 multiply-adds are counted, and larger than 64 bits refused") {
  const tiles::Target mk2 = preset("ipu-mk2");
  CHECK(macs_of(compiler::compile(matmul_model(DType::Float16, {1, 1}, {1, 1}), mk2, {}, false)) == 1);
  CHECK(macs_of(compiler::compile(matmul_model(DType::Float16, {4096, 4096}, {4096, 4096}), mk2, {},
                                  false)) == Index{1} << 36);
  const Index huge = Index{1} << 22;
  CHECK_THROWS_WITH(
      compiler::compile(matmul_model(DType::Float16, {huge, huge}, {huge, huge}), mk2, {}, false),
      Catch::Contains("overflows"));
}

}  // namespace tilesim::kernels
