#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "compiler/lowering/schedule_lowering.hpp"
#include "compiler/schedule/grouping.hpp"
#include "compiler/schedule/prefetch.hpp"
#include "compiler/schedule/search.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/pooling/pooling.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::sim {
namespace {

using kernels::operator+;
using graph::Placement;
using graph::Tensor;
using memory::DType;
using testing::pick;
using testing::preset;
using testing::Random;

/// Convolutions, pools, residual sums and activations over images of one size, ending in "y".
compiler::Model random_network(Random& random, int ops, DType dtype, Index side) {
  compiler::Model model{.outputs = {"y"}};
  graph::Graph& graph = model.graph;
  const Index channels = 8 * pick(random, 1, 6);
  graph::Tensors made{graph.input("x", {dtype, {1, side, side + pick(random, 0, 5), channels}})};
  for (int op = 0; op < ops; ++op) {
    graph.begin_layer({fmt::format("layer_{}", op)});
    const Tensor x = made.back();
    const Index size = 1 + 2 * pick(random, 0, 1);
    const graph::Slide slide{size, 1, 1, size / 2, size / 2};
    const Index kind = pick(random, 0, 5);
    if (kind <= 1) {
      const auto initializer = graph::Initializer::glorot_uniform(size * size * channels, channels);
      made.push_back(kernels::conv2d(
          x, graph.weight(fmt::format("w{}", op), {dtype, {size, size, channels, channels}}, initializer),
          {slide, slide}));
    } else if (kind == 2) {
      made.push_back(kernels::max_pool2d(x, {slide, slide}));
    } else if (kind == 3) {
      made.push_back(kernels::activate(x, "tanh"));
    } else {
      const Tensor earlier = made[pick(random, 0, std::ssize(made) - 1)];
      made.push_back(x + (kind == 4 ? earlier : kernels::reverse(earlier, 1)));
    }
  }
  graph.name(made.back(), "y");
  return model;
}

Cycles simulated_cycles(compiler::Executable executable, compiler::Stage stage) {
  executable.stages = {std::move(stage)};
  Session session(std::move(executable), {});
  session.step();
  return session.report().cycles.total();
}

/// Simulates every choice of forms and of waits in the TCM.
Cycles fewest_cycles_by_exhaustion(const compiler::Executable& executable) {
  graph::PlanOptions plan = executable.model.plan;
  plan.placement = Placement::Auto;
  const compiler::PlacementJob job{executable.model.graph, executable.target, plan};
  const compiler::TaskGraph graph = compiler::find_tasks(job);
  compiler::Fronts::Memo known_fronts;
  compiler::Options::Memo known_options;
  compiler::Fronts fronts(job, known_fronts);
  compiler::Problem problem{job, graph, fronts};
  compiler::Options options(problem, known_options);
  Index form_choices = 1;
  for (const compiler::Task& task : graph.tasks) form_choices *= std::ssize(graph.kinds[task.kind].forms);
  Cycles fewest = std::numeric_limits<Cycles>::max();
  for (Index choice = 0; choice < form_choices; ++choice) {
    problem.forms.clear();
    for (Index rest = choice; const compiler::Task& task : graph.tasks) {
      const Index forms = std::ssize(graph.kinds[task.kind].forms);
      problem.forms.push_back(static_cast<int>(std::exchange(rest, rest / forms) % forms));
    }
    std::vector<std::pair<int, std::size_t>> waits;
    for (int buffer = 0; buffer < std::ssize(graph.buffers); ++buffer) {
      for (std::size_t use = 0; use < graph.buffers[buffer].uses.size(); ++use) {
        if (compiler::can_keep(problem, buffer, use)) waits.emplace_back(buffer, use);
      }
    }
    for (unsigned kept = 0; kept < 1U << waits.size(); ++kept) {
      compiler::Candidate candidate{compiler::uniform_residency(graph, false)};
      for (std::size_t wait = 0; wait < waits.size(); ++wait)
        candidate.residency.kept[waits[wait].first][waits[wait].second] = (kept >> wait & 1U) != 0;
      candidate.choices =
          choose_groups(problem, options, candidate.residency, {job.target.tcm.size, 0.5}, true);
      const auto overflows = [&](const compiler::Choice& one) { return one.bytes() > job.target.tcm.size; };
      if (std::ranges::any_of(candidate.choices, overflows) ||
          time_schedule(problem, candidate.residency, candidate.choices, job.target.tcm.size).cycles >
              1.1 * static_cast<double>(fewest))
        continue;
      compiler::Stage stage = lower_schedule(problem, candidate.schedule(), [](double) {});
      stage.loaded = load_program(std::move(stage.loaded.program), job.target, false);
      if (!stage.loaded.allocation.fits(job.target)) continue;
      compiler::overlap_transfers(stage.loaded, job.target, false);
      fewest = std::min(fewest, simulated_cycles(executable, std::move(stage)));
    }
  }
  return fewest;
}

nlohmann::json resnet_on_hexagon(const std::string& setting) {
  const testing::TempFolder folder;
  const testing::CliResult result = testing::cli(
      {"run", "resnet50", "--arch", "hexagon-v73", "--set", setting, "--json", "--out", folder.path("out")});
  REQUIRE(result.status == 0);
  return nlohmann::json::parse(result.out);
}

}  // namespace

TEST_CASE("Strips, spills, layouts and prefetches leave the values as they are on one large tile") {
  Random random(8);
  const tiles::Target roomy = preset("ipu-mk2", {"arch.tiles.count=1", "arch.memory.tcm.size=64MiB"});
  std::map<std::string, int> seen;
  for (int trial = 0; trial < 40; ++trial) {
    compiler::Model model =
        random_network(random, 6, trial % 2 == 0 ? DType::Float16 : DType::Float32, pick(random, 9, 28));
    model.graph.name(reduce(kernels::Reduction::Mean, model.graph.get("y"), {0, 1, 2, 3}), "mean");
    const compiler::Request request{.fetches = {"y", "mean"}};
    const NamedTensors want = testing::simulate(model, roomy, request).values;
    tiles::Target target =
        preset(std::array{"hexagon-v73", "hexagon-v73", "tpu-v4", "ipu-mk2"}[trial / 2 % 4]);
    target.tiles.count = std::min(target.tiles.count, 3);
    target.tiles.code = {};
    target.tcm.size = pick(random, 48, 160) * kKiB;
    model.plan.placement = trial % 5 == 0 ? Placement::Main : Placement::Auto;
    CAPTURE(trial);
    const testing::Simulated run = testing::simulate(model, target, request);
    REQUIRE(run.report.memory.fits);
    for (const auto& [name, tensor] : want)
      REQUIRE(testing::largest_error(run.values.at(name), tensor.doubles()) < (trial % 2 == 0 ? 0.04 : 1e-4));
    REQUIRE(testing::time_model(model, target, request).cycles == run.report.cycles);
    REQUIRE(static_cast<double>(run.report.traffic.main_bytes) <=
            run.report.seconds() * target.main.bandwidth);
    for (const traces::TensorPlacement& tensor : run.report.decisions.placements) {
      ++seen[tensor.place];
      ++seen[tensor.layout];
    }
  }
  for (const char* choice : {"tcm", "main", "strips", "spilled", "crouton"}) CHECK(seen.contains(choice));
}

TEST_CASE("The pass comes within 2% of an exhaustive search on average, and within 12% always") {
  Random random(9);
  double excess = 0;
  for (int trial = 0; trial < 18; ++trial) {
    // Float16 images may take either layout, which multiplies the choices, so those graphs are shorter.
    const bool has_layouts = trial % 3 == 0;
    const compiler::Model model = random_network(
        random, static_cast<int>(has_layouts ? pick(random, 2, 5) : pick(random, 4, 8)), DType::Float16, 32);
    tiles::Target target = preset("hexagon-v73");
    target.tcm.size = pick(random, 128, 400) * kKiB;
    if (!has_layouts) target.tiles.matrix.layouts = {memory::Layout::Flat};
    const compiler::Executable executable = compiler::compile(model, target, {}, false);
    CAPTURE(trial);
    const double ratio = static_cast<double>(simulated_cycles(executable, executable.stages[0])) /
                         static_cast<double>(fewest_cycles_by_exhaustion(executable));
    CHECK(ratio <= 1.12);
    excess += std::max(0.0, ratio - 1) / 18;
  }
  CHECK(excess <= 0.02);
}

TEST_CASE("More TCM or bandwidth never costs ResNet-50 more, and no run beats the bandwidth") {
  const double bandwidth = preset("hexagon-v73").main.bandwidth;
  double cycles = resnet_on_hexagon("plan.placement=main")["cycles"]["total"];
  CHECK(resnet_on_hexagon("plan.placement=auto")["cycles"]["total"] < cycles);
  CHECK(resnet_on_hexagon("arch.memory.main.bandwidth=100GB/s")["seconds"] <
        resnet_on_hexagon("arch.memory.main.bandwidth=50GB/s")["seconds"]);
  cycles = std::numeric_limits<double>::infinity();
  double bytes = cycles;
  for (int mebibytes = 1; mebibytes <= 64; mebibytes *= 2) {
    const nlohmann::json report = resnet_on_hexagon(fmt::format("arch.memory.tcm.size={}MiB", mebibytes));
    CAPTURE(mebibytes);
    CHECK(report["cycles"]["total"] <= 1.02 * cycles);
    CHECK(report["traffic"]["main_bytes"] <= 1.02 * bytes);
    cycles = report["cycles"]["total"];
    bytes = report["traffic"]["main_bytes"];
    CHECK(bytes <= report["seconds"].get<double>() * bandwidth);
  }
  // When all fits, each byte moves once: 25.6 M float16 weights, and the image.
  CHECK(bytes == Approx(2 * (25.6e6 + 224 * 224 * 3)).epsilon(0.005));
}

TEST_CASE("A shared memory takes what would spill, and leaves the values as they are") {
  Random random(15);
  for (int trial = 0; trial < 6; ++trial) {
    const compiler::Model model = random_network(random, 6, DType::Float32, pick(random, 16, 28));
    const compiler::Request request{.fetches = {"y"}};
    tiles::Target target = preset("tpu-v4", {"arch.memory.tcm.size=48KiB", "arch.memory.shared.size=0"});
    const testing::Simulated without = testing::simulate(model, target, request);
    target.shared.size = pick(random, 200, 400) * kKiB;
    const testing::Simulated with = testing::simulate(model, target, request);
    CAPTURE(trial);
    CHECK(with.report.traffic.shared_bytes > 0);
    CHECK(with.report.memory.peak_shared_bytes <= target.shared.size);
    CHECK(with.report.traffic.main_bytes < without.report.traffic.main_bytes);
    CHECK(with.report.cycles.total() < without.report.cycles.total());
    CHECK(testing::largest_error(with.values.at("y"), without.values.at("y").doubles()) < 1e-4);
  }
}

TEST_CASE("Vector work hides beside a neighbouring product, up to the stated share of that") {
  const auto compute_cycles = [](const std::string& layers, const std::string& share) {
    const testing::CliResult result = testing::run_yaml(
        testing::TempFolder(),
        "format: 1\ndtype: bfloat16\ninputs: {x: [4096, 256]}\nlayers: [" + layers + "]",
        {"--arch", "tpu-v5e", "--set", "plan.placement=tcm", "--set", "arch.tiles.vector.overlap=" + share});
    return nlohmann::json::parse(result.out)["cycles"]["compute"].get<double>();
  };
  const std::string product = "{op: dense, units: 256, use_bias: false}";
  const std::string both = product + ", {op: softmax}";
  CHECK(compute_cycles(both, "0") - compute_cycles(both, "0.25") ==
        Approx(compute_cycles(product, "0") / 4).margin(4));
  CHECK(compute_cycles("{op: softmax}", "1") == compute_cycles("{op: softmax}", "0"));
}

TEST_CASE("A norm larger than the TCM runs in parts") {
  const testing::TempFolder folder;
  const testing::CliResult result =
      testing::run_yaml(folder,
                        "format: 1\ndtype: float16\ninputs: {x: {shape: [1, 768, 768, 32]}}\nlayers: [{name: "
                        "y, op: instance_norm}]",
                        {"--arch", "hexagon-v73"});
  REQUIRE(result.status == 0);
  // Read for the statistics, read again and written.
  CHECK(nlohmann::json::parse(result.out)["traffic"]["main_bytes"].get<double>() ==
        Approx(3 * 36 * kMiB).epsilon(0.01));
}

TEST_CASE("An LSTM whose sequences the TCM cannot hold streams them") {
  const testing::TempFolder folder;
  // Its result alone is 8 x 40 x 32 x 4 bytes.
  const std::string model =
      "format: 1\ninputs: {x: {shape: [8, 40, 8]}}\nlayers: [{name: rnn, op: lstm, units: 32, "
      "return_sequences: true}]";
  const testing::CliResult result =
      testing::run_yaml(folder, model, {"--arch", "hexagon-v73", "--set", "arch.memory.tcm.size=32KiB"});
  REQUIRE(result.status == 0);
  CHECK(nlohmann::json::parse(result.out)["layers"][0]["implementation"] == "optimized");
}

TEST_CASE("The launch latency is paid once in a step") {
  const testing::TempFolder folder;
  const auto cycles = [&](const std::string& latency) {
    const std::string model =
        "format: 1\ninputs: {x: {shape: [4, 64]}}\nlayers: [{op: relu}, {op: dense, units: 8}]";
    const std::string out =
        testing::run_yaml(folder, model, {"--arch", "hexagon-v75", "--set", "arch.launch_latency=" + latency})
            .out;
    return nlohmann::json::parse(out)["cycles"]["total"].get<Cycles>();
  };
  CHECK(cycles("5000") - cycles("0") == 5000);
}

TEST_CASE("What cannot be placed is named, with its need and the room") {
  const testing::TempFolder folder;
  const std::string model =
      "format: 1\ninputs: {x: {shape: [4, 65536]}}\nlayers: [{name: sums, op: cumsum, axis: 1}]";
  const testing::CliResult small_tcm =
      testing::run_yaml(folder, model, {"--arch", "hexagon-v73", "--set", "arch.memory.tcm.size=64KiB"});
  CHECK(small_tcm.status == 3);
  CHECK_THAT(small_tcm.err, Catch::Contains("layer 'sums'") && Catch::Contains("needs 524288 bytes") &&
                                Catch::Contains("65536 are available") &&
                                Catch::Contains("Implementations considered: flat"));
  const testing::CliResult small_main =
      testing::run_yaml(folder, model, {"--arch", "hexagon-v73", "--set", "arch.memory.main.size=512KiB"});
  CHECK(small_main.status == 3);
  CHECK_THAT(small_main.err, Catch::Contains("main memory") && Catch::Contains("sums") &&
                                 Catch::Contains("arch.memory.main.size"));
}

}  // namespace tilesim::sim
