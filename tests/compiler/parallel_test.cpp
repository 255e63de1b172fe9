#include <catch2/catch.hpp>

#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"
#include "traces/figures.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;

/// Has a tied table, a connection that skips stages, and a weight that is added as it is.
constexpr const char* kTiedModel = R"(
params: {batch: 16, rate: 0}
inputs:
  ids: {shape: [$batch], dtype: int32}
  labels: {shape: [$batch], dtype: int32}
layers:
  - {name: embed, op: embedding, inputs: [ids], input_dim: 11, output_dim: 6}
  - {name: first, op: dense, units: 9, activation: tanh}
  - {name: drop, op: dropout, rate: $rate}
  - {name: second, op: dense, units: 7}
  - {name: bend, op: relu}
  - {name: norm, op: layer_norm}
  - {name: third, op: dense, units: 6}
  - {name: skip, op: add, inputs: [third, embed]}
  - {name: logits, op: dense, tied_to: embed}
  - {name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}
training: {loss: loss, optimizer: momentum, learning_rate: 0.1}
)";

constexpr const char* kChainModel = R"(
inputs: {x: {shape: [64, 256]}}
layers:
  - {repeat: 8, layers: [{name: dense, op: dense, units: 256}]}
  - {name: loss, op: reduce_mean}
training: {loss: loss}
)";

/// The weights after three steps on 16 rows, and then the last step's gradient of the table.
std::vector<double> trained_weights(const std::string& arch, Settings settings) {
  constexpr Index kRows = 16;
  settings.insert({{"plan.replicas", "1"}, {"plan.micro_batches", "1"}, {"arch.tiles.count", "5"}});
  const Index replicas = std::stoi(settings["plan.replicas"]);
  settings["model.batch"] = std::to_string(kRows / replicas / std::stoi(settings["plan.micro_batches"]));
  const sim::Job job = yaml_job(kTiedModel, arch, settings);
  const compiler::Request request{.gradients = {"embed/embeddings"}};
  sim::Session session(job.model, job.target, request, {.values = true});
  Random random(1);
  sim::StepResult last;
  for (int step = 0; step < 3; ++step) {
    sim::NamedTensors feeds;
    for (const char* input : {"ids", "labels"}) {
      std::vector<double> ids(kRows);
      for (double& id : ids) id = static_cast<double>(pick(random, 0, 10));
      feeds[input] = memory::HostTensor::from_doubles(
          memory::DType::Int32, replicas > 1 ? Dims{replicas, kRows / replicas} : Dims{kRows}, ids);
    }
    last = session.step(feeds);
  }
  CHECK(session.report().samples == kRows);
  CHECK(session.report().cycles == time_model(job.model, job.target, request).cycles);
  std::vector<double> all;
  for (const std::string& name : session.weight_names())
    std::ranges::copy(session.read_weight(name).doubles(), back_inserter(all));
  std::ranges::copy(last.gradients.at("embed/embeddings").doubles(), back_inserter(all));
  return all;
}

traces::Report time_chain(Settings settings) {
  settings.insert({{"arch.tiles.count", "16"}, {"arch.links.bandwidth", "1 TB/s"}});
  return run_job(yaml_job(kChainModel, "ipu-mk2", settings)).report;
}

}  // namespace

TEST_CASE("replicas and pipelines train to the weights of one chip on the whole batch") {
  const std::string arch = GENERATE("ipu-mk2", "tpu-v4");
  const Settings plan = GENERATE(values<Settings>({
      {{"plan.replicas", "4"}},
      {{"plan.replicas", "4"},
       {"plan.bucket_size", "200"},
       {"plan.collectives", "ring"},
       {"plan.micro_batches", "2"}},
      {{"plan.replicas", "4"}, {"plan.shard_optimizer", "true"}, {"plan.bucket_size", "400"}},
      {{"plan.stages", "2"}, {"plan.micro_batches", "4"}},
      {{"plan.stages", "3"}},
      {{"plan.stage_chips", "[0, 1, 2, 0]"}, {"plan.micro_batches", "8"}},
      {{"plan.stage_chips", "[0, 0, 1, 0, 1]"}, {"plan.micro_batches", "2"}, {"plan.replicas", "2"}},
      {{"plan.replicas", "4"}, {"plan.shard_weights", "true"}, {"plan.recompute", "products"}},
      {{"plan.offload_optimizer", "true"}},
      {{"plan.offload_optimizer", "true"}, {"plan.replicas", "2"}, {"plan.shard_optimizer", "true"}},
      {{"plan.stages", "5"}, {"plan.micro_batches", "2"}},
      {{"plan.stage_starts", "[first, bend, third]"},
       {"plan.micro_batches", "8"},
       {"plan.recompute", "true"}},
      {{"plan.stages", "2"},
       {"plan.replicas", "2"},
       {"plan.micro_batches", "4"},
       {"plan.shard_optimizer", "true"}},
  }));
  const Settings optimizer =
      GENERATE(values<Settings>({{}, {{"training.optimizer", "adam"}, {"training.epsilon", "0.01"}}}));
  Settings both = plan;
  both.insert(optimizer.begin(), optimizer.end());
  std::string shown;
  for (const auto& [key, value] : both) shown += key + "=" + value + " ";
  CAPTURE(arch, shown);
  CHECK_THAT(trained_weights(arch, both), Catch::Approx(trained_weights(arch, optimizer)).margin(2e-5));
}

TEST_CASE("a pipeline's backward pass draws each micro-batch's own dropout mask") {
  Settings plan{
      {"plan.micro_batches", "4"}, {"model.rate", "0.5"}, {"plan.recompute", GENERATE("true", "false")}};
  const std::vector<double> on_one_chip = trained_weights("ipu-mk2", plan);
  plan["plan.stage_starts"] = "[norm, logits]";
  CHECK_THAT(trained_weights("ipu-mk2", plan), Catch::Approx(on_one_chip).margin(2e-5));
}

TEST_CASE("activations that are stashed in parts train to the weights of one chip") {
  // Each is 17 x 101 floats: six parts of 1 KiB, and a rest.
  constexpr const char* kModel = R"(
inputs: {x: [17, 101]}
layers:
  - {name: layer, op: dense, units: 101, activation: tanh, repeat: 3}
  - {name: loss, op: reduce_mean}
training: {loss: loss, learning_rate: 1}
)";
  const auto train = [&](const char* stages) {
    const sim::Job job = yaml_job(kModel, "tpu-v4",
                                  {{"plan.stages", stages},
                                   {"plan.micro_batches", "5"},
                                   {"plan.placement", "main"},
                                   {"plan.temporary_memory", "0.01"},
                                   {"arch.memory.tcm.size", "128 KiB"}});
    sim::Session session(job.model, job.target, job.request, {.values = true});
    session.step();
    std::vector<double> all;
    for (const std::string& name : session.weight_names())
      std::ranges::copy(session.read_weight(name).doubles(), back_inserter(all));
    return all;
  };
  CHECK_THAT(train("3"), Catch::Approx(train("1")).margin(2e-6));
}

TEST_CASE("equal stages idle for the share that one-forward-one-backward leaves") {
  const traces::Report report = time_chain({{"plan.stages", "4"}, {"plan.micro_batches", "13"}});
  CHECK_THAT(report.notes.at(0), Contains("dense_2, dense_4, dense_6"));
  // The busiest stage idles for (stages - 1) / (micro-batches + stages - 1). The others wait for it too,
  // above all the first, which computes no gradient of its input.
  const Cycles least =
      std::ranges::min(report.chip_details, {}, &traces::ChipReport::bubble_cycles).bubble_cycles;
  CHECK(traces::ratio(least, report.cycles.total()) == Approx(3.0 / 16).margin(0.02));
  CHECK(bubble_share(report) == Approx(3.0 / 16).margin(0.1));
  // The critical path follows the work from stage to stage, so bubbles are not counted as link time.
  CHECK(traces::ratio(report.cycles[traces::Activity::Link], report.cycles.total()) < 0.05);
  Cycles longest = 0;
  for (const traces::ChipReport& chip : report.chip_details) longest = std::max(longest, chip.cycles.total());
  CHECK(report.cycles.total() == longest);
}

TEST_CASE("a pipeline's program and stashes do not grow with the micro-batches") {
  const traces::Report few = time_chain({{"plan.stages", "2"}, {"plan.micro_batches", "4"}});
  const traces::Report many = time_chain({{"plan.stages", "2"}, {"plan.micro_batches", "400"}});
  CHECK(many.steps.size() == few.steps.size());
  CHECK(many.memory.peak_tile_bytes == few.memory.peak_tile_bytes);
}

TEST_CASE("two equal recurrent layers get a stage each") {
  const auto cycles = [](const Settings& settings) {
    const sim::Job job = testing::yaml_job(R"(inputs: {x: [4, 50, 32]}
layers:
  - {name: rnn, op: lstm, units: 32, return_sequences: true, repeat: 2}
  - {op: tanh, repeat: 6}
plan: {stages: 2, micro_batches: 8})",
                                           "ipu-mk2", settings);
    return testing::time_model(job.model, job.target, {}).cycles.total();
  };
  CHECK(cycles({}) == cycles({{"plan.stage_starts", "[rnn_1]"}}));
}

TEST_CASE("sharding divides the optimiser's state by the replicas") {
  const auto state_bytes = [](const char* sharded) {
    const traces::Report report = time_chain(
        {{"plan.replicas", "4"}, {"training.optimizer", "adam"}, {"plan.shard_optimizer", sharded}});
    return static_cast<double>(report.steps.at(0).live[traces::Category::OptimizerState]);
  };
  CHECK(state_bytes("false") / state_bytes("true") == Approx(4).epsilon(0.02));
}

TEST_CASE("a plan that the machine or the model cannot carry is refused") {
  const auto [settings, message] = GENERATE(table<std::vector<std::string>, std::string>({
      {{"plan.replicas=4", "plan.stages=2", "arch.chips=4"},
       "needs 8 chips (4 replicas x 2 stages), and arch.chips is 4"},
      {{"plan.replicas=16384", "plan.stages=2"}, "the limit is 16384"},
      {{"plan.stages=10"}, "plan.stages is 10, and the model has only 9 layers"},
      {{"plan.stage_starts=[dense_9]"}, "no layer 'dense_9' runs"},
      {{"plan.stage_starts=[dense_4, dense_2]"}, "starting at 'dense_2' leaves stage 1 empty"},
      {{"plan.stage_starts=[dense_4]", "plan.stages=3"}, "makes 2 stages, and plan.stages is 3"},
      {{"plan.replicas=2", "arch.links.bandwidth=0"}, "2 chips need links"},
      {{"plan.replicas=2", "arch.links.bandwidth=16"}, "one is 16 B/s"},
      {{"plan.replicas=8", "arch.links.topology=mesh", "arch.links.shape=[2, 3]"},
       "holds 6 chips, and 8 are needed"},
  }));
  std::vector<std::string> options;
  for (const std::string& setting : settings) options.insert(options.end(), {"--set", setting});
  const TempFolder folder;
  const CliResult result = run_yaml(folder, std::string("format: 1") + kChainModel, options);
  CHECK(result.status == 2);
  CHECK_THAT(result.err, Contains(message));
}

}  // namespace tilesim::testing
