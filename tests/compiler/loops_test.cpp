// Loops of strips and repeats of equal layers. The reference is the same model whole on one large tile, and
// the reference cases tie that to TensorFlow.
#include <catch2/catch.hpp>

#include "compiler/executable.hpp"
#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::sim {
namespace {

using testing::pick;
using testing::Random;

Job job_of(const std::string& yaml, const std::string& arch, const Settings& settings) {
  const testing::TempFolder folder;
  return load_job({.model = folder.write("model.yaml", yaml), .arch = arch, .settings = settings});
}

Job on_one_large_tile(const std::string& yaml) {
  return job_of(
      yaml, "ipu-mk2",
      {{"arch.tiles.count", "1"}, {"arch.memory.tcm.size", "256MiB"}, {"plan.attention", "materialised"}});
}

template <typename Item, std::size_t N>
Item one_of(Random& random, const std::array<Item, N>& items) {
  return items[pick(random, 0, N - 1)];
}

std::string random_sequence_layer(Random& random, Index width) {
  switch (pick(random, 0, 5)) {
    case 0: return fmt::format("op: dense, units: {}, activation: tanh", width);
    case 1: return one_of(random, std::array{"op: layer_norm", "op: rms_norm", "op: softmax"});
    case 2: return "op: add, inputs: [previous, x]";
    case 3: return fmt::format("op: gru, units: {}, return_sequences: true", width);
    default:
      return fmt::format(
          "op: grouped_query_attention, head_dim: {}, num_query_heads: 4, num_key_value_heads: {}, "
          "use_causal_mask: {}",
          pick(random, 3, 12), pick(random, 1, 2), pick(random, 0, 2) > 0);
  }
}

std::string random_image_layer(Random& random, Index width) {
  switch (pick(random, 0, 5)) {
    case 0: return one_of(random, std::array{"op: batch_norm", "op: instance_norm"});
    case 1:
      return fmt::format("op: avg_pool2d, pool_size: {}, strides: 1, padding: same", pick(random, 2, 5));
    case 2: return "op: multiply, inputs: [previous, x]";
    default:
      return fmt::format(
          "op: conv2d, filters: {}, kernel_size: {}, dilation_rate: {}, padding: same, activation: tanh",
          width, pick(random, 1, 4), pick(random, 1, 2));
  }
}

/// A block of a few layers, `depth` times, and a loss. The result is "y".
std::string random_model(Random& random, Index depth) {
  const bool of_images = pick(random, 0, 1) == 0;
  const Index width = pick(random, 5, 40);
  std::string layers;
  const Index count = pick(random, 2, 4);
  for (Index layer = 1; layer <= count; ++layer) {
    std::string own = of_images ? random_image_layer(random, width) : random_sequence_layer(random, width);
    if (const std::size_t at = own.find("previous"); at != std::string::npos)
      own.replace(at, std::string_view("previous").size(), fmt::format("l{}", layer - 1));
    layers += fmt::format("      - {{name: l{}, {}}}\n", layer, own);
  }
  const std::string shape = of_images ? fmt::format("{}, {}", pick(random, 7, 20), pick(random, 7, 20))
                                      : std::to_string(pick(random, 20, 90));
  return fmt::format(R"(
format: 1
inputs: {{data: {{shape: [{0}, {1}, {2}], requires_grad: true}}}}
blocks:
  block:
    layers:
      - {{name: l0, op: dense, units: {2}, activation: tanh}}
{3}      - {{op: add, inputs: [l{5}, x]}}
      - {{op: layer_norm}}
layers:
  - {{name: stack, block: block, repeat: {4}}}
  - {{name: y, op: dense, units: 3}}
  - {{name: squares, op: multiply, inputs: [y, y]}}
  - {{name: loss, op: reduce_sum}}
outputs: [y]
training: {{loss: loss, optimizer: momentum, learning_rate: 0.0001}}
)",
                     pick(random, 1, 3), shape, width, layers, depth, count);
}

struct Loops {
  int of_strips = 0;
  int repeats = 0;
};

void count_loops(const compiler::Executable& executable, Loops& loops) {
  for (const tiles::Step& step : executable.stages[0].loaded.program.steps) {
    const auto* section = std::get_if<tiles::Stagger>(&step.action);
    const auto* loop = std::get_if<tiles::LoopBegin>(&step.action);
    loops.of_strips += section != nullptr && section->takes_prefetches ? 1 : 0;
    loops.repeats += loop != nullptr && !loop->layers.empty() ? 1 : 0;
  }
}

/// Two steps, so that the second shows whether the first one's updates reached the weights.
StepResult train_twice(const Job& job, Loops& loops, traces::CyclesByActivity& cycles) {
  const compiler::Request request{.fetches = {"y"}, .gradients = {"data"}};
  compiler::Executable executable = compiler::compile(job.model, job.target, request, true);
  REQUIRE(executable.fits());
  count_loops(executable, loops);
  Session session(std::move(executable), {.values = true});
  session.step();
  cycles = session.report().cycles;
  // Without values, loops skip their equal turns.
  REQUIRE(testing::time_model(job.model, job.target, request).cycles == cycles);
  return session.step();
}

void require_close(const memory::HostTensor& got, const memory::HostTensor& want) {
  const double largest = testing::largest_error(want, std::vector<double>(want.elements()));
  REQUIRE(largest > 0);
  REQUIRE(testing::largest_error(got, want.doubles()) < 2e-3 * largest);
}

}  // namespace

TEST_CASE("Random models learn the same on odd chips and under any plan") {
  Random random(12);
  Loops loops;
  for (int trial = 0; trial < 20; ++trial) {
    const bool is_deep = trial % 4 == 3;
    const std::string yaml = random_model(random, is_deep ? 24 : pick(random, 1, 2));
    const std::string arch = one_of(random, std::array{"hexagon-v73", "tpu-v4", "ipu-mk2"});
    const Index tiles = is_deep ? 1 : pick(random, 1, 5);
    const Settings settings{{"arch.tiles.count", std::to_string(tiles)},
                            {"arch.memory.tcm.size", fmt::format("{}KiB", pick(random, 40, 96) / tiles + 12)},
                            {"arch.memory.tcm.alignment", "8"},
                            {"arch.memory.tcm.reserved", "0"},
                            {"plan.placement", trial % 6 == 0 ? "main" : "auto"},
                            {"plan.attention", one_of(random, std::array{"flash", "flash", "materialised"})},
                            {"plan.recompute", pick(random, 0, 2) == 0 ? "true" : "false"}};
    CAPTURE(trial, yaml, arch, tiles);
    Job job = job_of(yaml, arch, settings);
    job.target.tiles.code = {};
    traces::CyclesByActivity cycles;
    const StepResult got = train_twice(job, loops, cycles);
    Loops none;
    const StepResult want = train_twice(on_one_large_tile(yaml), none, cycles);
    require_close(got.values.at("y"), want.values.at("y"));
    require_close(got.gradients.at("data"), want.gradients.at("data"));
  }
  CHECK(loops.of_strips > 100);
  CHECK(loops.repeats >= 4);
}

TEST_CASE(
    "A program grows with neither the equal layers nor the strips, and every layer keeps its own time") {
  const auto llama = [](Index depth, Index tokens) {
    Job job = load_job({.model = "llama-8b",
                        .arch = "tpu-v4",
                        .settings = {{"model.depth", std::to_string(depth)},
                                     {"model.tokens", std::to_string(tokens)},
                                     {"model.context", std::to_string(tokens)}}});
    return testing::time_model(job.model, job.target);
  };
  const traces::Report few = llama(16, 2048);
  const traces::Report many = llama(48, 2048);
  CHECK(many.steps.size() == few.steps.size());
  CHECK(llama(16, 16384).steps.size() < 2 * few.steps.size());

  std::vector<Cycles> of_products;
  Cycles of_layers = 0;
  for (const traces::LayerReport& layer : many.layers) {
    of_layers += layer.cycles.total();
    if (layer.name.ends_with("/down")) of_products.push_back(layer.cycles.total());
  }
  REQUIRE(of_products.size() == 48);
  // 2 x 2048 x 14336 x 4096 operations, on 8 arrays of 128 x 128 multiply-adds.
  const double at_peak = 2048.0 * 14336 * 4096 / (8 * 128 * 128);
  CHECK(static_cast<double>(std::ranges::min(of_products)) >= at_peak);
  CHECK(static_cast<double>(std::ranges::max(of_products)) <= 1.6 * at_peak);
  CHECK(static_cast<double>(of_layers) == Approx(many.cycles.total()).epsilon(0.01));
}

}  // namespace tilesim::sim
