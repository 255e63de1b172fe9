// Plans that divide a replica over chips, against the same model on one chip.
#include <fmt/format.h>
#include <catch2/catch.hpp>

#include "base/words.hpp"
#include "compiler/executable.hpp"
#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {
namespace {

constexpr const char* kTrainedDecoder = R"(
params: {batch: 2}
inputs:
  ids: {shape: [$batch, 8], dtype: int32}
  labels: {shape: [$batch, 8], dtype: int32}
blocks:
  part:
    layers:
      - {name: norm, op: rms_norm}
      - {name: attention, op: grouped_query_attention, head_dim: 4, num_query_heads: 4, num_key_value_heads: 2,
         use_causal_mask: true, rotary_wavelength: 100, dropout: 0.1}
      - {name: attended, op: add, inputs: [attention, x]}
      - {name: experts, op: top_k_experts, experts: 4, units: 6}
      - {name: add, op: add, inputs: [experts, attended]}
layers:
  - {name: embed, op: embedding, inputs: [ids], input_dim: 12, output_dim: 8}
  - {name: decoder, block: part, repeat: 2}
  - {name: y, op: dense, tied_to: embed}
  - {name: loss, op: softmax_cross_entropy, inputs: [y, labels]}
training: {loss: loss, optimizer: momentum, learning_rate: 0.1}
)";

constexpr const char* kPerceptron = R"(
inputs: {x: {shape: [4, 8]}}
layers:
  - {name: first, op: dense, units: 16, activation: tanh}
  - {name: y, op: dense, units: 8}
  - {name: square, op: multiply, inputs: [y, y]}
  - {name: loss, op: reduce_mean}
training: {loss: loss, learning_rate: 1}
)";

/// The last of two steps' `y` and gradients of the weights, and then the weights.
std::vector<double> outcome_of_steps(sim::Session& session) {
  session.step();
  const sim::StepResult last = session.step();
  std::vector<double> all;
  for (const auto* tensors : {&last.values, &last.gradients}) {
    for (const auto& named : *tensors) std::ranges::copy(named.second.doubles(), back_inserter(all));
  }
  for (const std::string& name : session.weight_names())
    std::ranges::copy(session.read_weight(name).doubles(), back_inserter(all));
  return all;
}

compiler::Request request_for(const compiler::Model& model) {
  compiler::Request request{.fetches = {"y"}};
  for (const auto& [name, id] : model.graph.names()) {
    if (model.training && model.graph.info(id).trainable) request.gradients.push_back(name);
  }
  return request;
}

std::vector<double> outcome_under(const std::string& model, const std::string& arch, Settings settings) {
  settings.insert({"arch.tiles.count", "3"});
  const sim::Job job = yaml_job(model, arch, settings);
  sim::Session session(job.model, job.target, request_for(job.model), {.values = true});
  return outcome_of_steps(session);
}

double difference(const std::vector<double>& got, const std::vector<double>& want) {
  return largest_error(memory::HostTensor::from_doubles(memory::DType::Float32, {std::ssize(got)}, got),
                       want);
}

/// Replicas and micro-batches stay, since they draw inputs of their own.
void check_against_one_chip(const std::string& model, const std::string& arch, const Settings& plan) {
  Settings plain;
  for (const char* key : {"plan.replicas", "plan.micro_batches"}) {
    if (plan.contains(key)) plain[key] = plan.at(key);
  }
  INFO(model << arch << " " << fmt::format("{}", fmt::join(keys_of(plan), " ")));
  CHECK(difference(outcome_under(model, arch, plan), outcome_under(model, arch, plain)) < 1e-4);
}

std::string random_model(Random& random) {
  const auto size = [&] { return std::array{2, 3, 4, 6, 8, 12}.at(pick(random, 0, 5)); };
  std::string text =
      fmt::format("inputs: {{x: {{shape: [{}, {}, 4, {}]}}}}\nlayers:\n", size(), size(), size());
  for (int layer = 0; layer < 4; ++layer) {
    const std::array choices{fmt::format("op: dense, units: {}, activation: tanh", size()),
                             fmt::format("op: conv2d, filters: {}, kernel_size: 3, padding: same", size()),
                             fmt::format("op: conv2d, filters: {}, kernel_size: 1", size()),
                             std::string("op: depthwise_conv2d, kernel_size: 3, padding: same"),
                             std::string("op: layer_norm, epsilon: 0.1"),
                             std::string("op: batch_norm, epsilon: 0.1"),
                             std::string("op: softmax"),
                             std::string("op: dropout, rate: 0.25"),
                             std::string("op: transpose, perm: [0, 3, 1, 2]")};
    text += fmt::format("  - {{{}}}\n", choices.at(pick(random, 0, std::ssize(choices) - 1)));
  }
  return text + R"(  - {name: y, op: dense, units: 4, activation: tanh}
  - {name: square, op: multiply, inputs: [y, y]}
  - {name: loss, op: reduce_mean}
training: {loss: loss, learning_rate: 0.1}
)";
}

/// Makes every chip its own partner in the steps of one node.
void cut_off(tiles::Program& program, int node) {
  const auto turn_back = [](auto& transfers) {
    for (auto* ends : {&transfers.sends, &transfers.receives}) {
      for (tiles::LinkEnd& end : *ends) end.replica = [](int replica, Index) { return replica; };
    }
  };
  for (tiles::Step& step : program.steps) {
    auto* links = std::get_if<tiles::LinkStart>(&step.action);
    if (links == nullptr || step.node != node) continue;
    turn_back(*links);
    if (!links->engine) continue;
    for (auto& lane : links->engine->lanes) std::ranges::for_each(lane, turn_back);
  }
}

traces::Report time_wide_layers(const std::string& arch, const Settings& settings) {
  return run_job(yaml_job(R"(
params: {rows: 4096}
dtype: bfloat16
inputs: {x: {shape: [$rows, 2048]}}
layers:
  - {name: a, op: dense, units: 8192, use_bias: false, activation: relu}
  - {name: b, op: dense, units: 2048, use_bias: false}
  - {name: c, op: dense, units: 8192, use_bias: false, activation: relu}
  - {name: d, op: dense, units: 2048, use_bias: false}
  - {name: loss, op: reduce_mean}
training: {loss: loss, optimizer: adam}
)",
                          arch, settings))
      .report;
}

}  // namespace

TEST_CASE("sharding: a decoder with experts trains as on one chip") {
  const std::string arch = GENERATE("ipu-mk2", "tpu-v4");
  check_against_one_chip(
      kTrainedDecoder, arch,
      GENERATE(values<Settings>({
          {{"plan.tensor_parallel", "4"}},
          {{"plan.context_parallel", "4"}, {"plan.recompute", "true"}},
          {{"plan.context_parallel", "8"}, {"plan.attention", "flash"}},
          {{"plan.expert_parallel", "2"}, {"plan.tensor_parallel", "2"}, {"plan.recompute", "products"}},
          {{"plan.replicas", "3"}, {"plan.shard_weights", "true"}, {"plan.tensor_parallel", "2"}},
          {{"plan.replicas", "2"},
           {"plan.shard_weights", "true"},
           {"plan.shard_optimizer", "true"},
           {"plan.context_parallel", "2"},
           {"plan.stages", "2"},
           {"plan.micro_batches", "2"}},
      })));
}

TEST_CASE("sharding: random models train as on one chip, whatever divides") {
  Random random(GENERATE(range(0, 12)));
  const auto up_to = [&](Index most) { return std::to_string(pick(random, 1, most)); };
  const std::string model = random_model(random);
  const Settings plan{{"plan.tensor_parallel", up_to(4)}, {"plan.context_parallel", up_to(2)},
                      {"plan.replicas", up_to(2)},        {"plan.shard_weights", "true"},
                      {"plan.stages", up_to(2)},          {"plan.micro_batches", up_to(2)}};
  check_against_one_chip(model, pick(random, 0, 1) == 0 ? "ipu-mk2" : "tpu-v5e", plan);
}

TEST_CASE("each micro-batch of a decoder reads its own cache, however the chips divide it") {
  const std::string arch = GENERATE("ipu-mk2", "tpu-v4");
  const auto logits = [&](Settings settings) {
    settings.insert({{"model.batch", "4"}, {"arch.tiles.count", "3"}});
    const sim::Job job = yaml_job(
        "extends: llama-8b\nplan: {dtype: float32}\n"
        "params: {context: 6, depth: 2, width: 16, hidden: 8, heads: 4, key_value_heads: 2, words: 10}",
        arch, settings);
    Random random(5);
    const std::vector<double> ids{3, 1, 4, 1};
    sim::NamedTensors feeds{{"ids", memory::HostTensor::from_doubles(memory::DType::Int32, {4, 1}, ids)}};
    for (const char* cache : {"decoder_0/attention/key_cache", "decoder_1/attention/value_cache"})
      feeds[cache] = random_tensor(random, {memory::DType::Float32, {4, 2, 5, 4}});
    return simulate(job.model, job.target, {.fetches = {"logits"}}, feeds).values.at("logits");
  };
  const Settings plan = GENERATE(values<Settings>({
      {{"plan.tensor_parallel", "4"}},
      {{"plan.stages", "2"}, {"plan.micro_batches", "4"}, {"model.batch", "1"}},
      {{"plan.context_parallel", "2"}, {"plan.micro_batches", "2"}, {"model.batch", "2"}},
  }));
  CHECK(largest_error(logits(plan), logits({}).doubles()) < 1e-5);
}

TEST_CASE("sharding: the loss of any one collective shows in the values") {
  const std::string arch = GENERATE("ipu-mk2", "tpu-v4");
  const Settings plan{
      {"plan.tensor_parallel", "2"}, {"plan.context_parallel", "2"}, {"arch.tiles.count", "3"}};
  const sim::Job job = yaml_job(kPerceptron, arch, plan);
  const std::vector<double> want = outcome_under(kPerceptron, arch, {});
  compiler::Request request = request_for(job.model);
  const compiler::Executable whole = compile(job.model, job.target, request, true);
  int caught = 0;
  for (const tiles::CollectivePlan& collective : whole.stages[0].loaded.program.collectives) {
    compiler::Executable broken = whole;
    cut_off(broken.stages[0].loaded.program, collective.node);
    sim::Session session(std::move(broken), {.values = true});
    // Nothing that is compared depends on the loss's own value.
    if (whole.model.graph.layers()[whole.model.graph.nodes()[collective.node].origin.layer].name == "loss")
      continue;
    CHECK(difference(outcome_of_steps(session), want) > 1e-3);
    ++caught;
  }
  CHECK(caught >= 3);
}

TEST_CASE(
    "sharding: a decoder's layer takes two all-reduces, and each chip its share of weights and caches") {
  const auto run = [](const char* chips) {
    return run_job(sim::load_job({.model = "llama-70b",
                                  .arch = "tpu-v5e",
                                  .settings = {{"model.depth", "2"},
                                               {"model.context", "32768"},
                                               {"plan.tensor_parallel", chips}}}))
        .report;
  };
  const traces::Report one = run("1");
  const traces::Report eight = run("8");
  CHECK(eight.parameters == one.parameters);
  CHECK(eight.flops == one.flops);
  CHECK(eight.samples == one.samples);
  CHECK(eight.memory.peak_main_bytes <= one.memory.peak_main_bytes * 1.01 / 8);
  Index runs = 0;
  for (const traces::CollectiveReport& collective : eight.collectives)
    runs += collective.name.starts_with("decoder") ? collective.runs : 0;
  // One more brings the embedding's columns together.
  CHECK(runs <= 2 * 2 + 1);
}

TEST_CASE("sharding: gathers and scatters of weights hide behind the products") {
  Settings plan{{"plan.replicas", "4"}, {"plan.shard_weights", "true"}, {"model.rows", "8192"}};
  const traces::Report beside = time_wide_layers("tpu-v4", plan);
  plan["plan.overlap_collectives"] = "false";
  const traces::Report in_turn = time_wide_layers("tpu-v4", plan);
  CHECK(beside.traffic.link_bytes == in_turn.traffic.link_bytes);
  CHECK(beside.cycles[traces::Activity::Link] < in_turn.cycles[traces::Activity::Link] / 2);
  CHECK(beside.cycles.total() < in_turn.cycles.total());
}

TEST_CASE("sharding: a product in parts hides some of its own sum, and gives the same values") {
  const auto prefill = [](const char* overlaps) {
    return run_job(sim::load_job({.model = "llama-70b",
                                  .arch = "tpu-v5e",
                                  .settings = {{"model.depth", "2"},
                                               {"model.tokens", "2048"},
                                               {"plan.tensor_parallel", "16"},
                                               {"plan.overlap_collectives", overlaps}}}))
        .report;
  };
  const traces::Report beside = prefill("true");
  const traces::Report in_turn = prefill("false");
  CHECK(beside.collectives.size() > in_turn.collectives.size());
  CHECK(beside.cycles.total() < in_turn.cycles.total());

  // On so slow a chip, even a perceptron's products are worth splitting.
  const Settings slow{{"plan.tensor_parallel", "2"},     {"arch.links.collective_setup", "0"},
                      {"arch.links.latency", "0"},       {"arch.links.bandwidth", "1MB/s"},
                      {"arch.tiles.matrix.modes", "[]"}, {"arch.tiles.vector.issue_cycles", "1000"},
                      {"arch.tiles.vector.bytes", "4"},  {"arch.tiles.vector.row_bytes", "4"},
                      {"arch.tiles.count", "1"}};
  const std::string wide =
      "inputs: {x: {shape: [4, 8]}}\nlayers: [{op: dense, units: 64, activation: tanh}, {name: y, op: dense, "
      "units: 8}]\n";
  Settings whole = slow;
  whole["plan.overlap_collectives"] = "false";
  const auto collectives = [&](const Settings& settings) {
    return run_job(yaml_job(wide, "tpu-v4", settings)).report.collectives.size();
  };
  REQUIRE(collectives(slow) > collectives(whole));
  check_against_one_chip(wide, "tpu-v4", slow);
}

TEST_CASE("one chip that stands for its like takes their time, and counts their traffic") {
  const std::string arch = GENERATE("ipu-mk2", "tpu-v4");
  const Settings plan = GENERATE(values<Settings>({
      {{"plan.replicas", "32"}},
      {{"plan.replicas", "6"},
       {"plan.tensor_parallel", "4"},
       {"plan.stages", "2"},
       {"plan.micro_batches", "2"}},
  }));
  const auto run = [&](int share_from) {
    Settings settings = plan;
    settings["arch.tiles.count"] = "8";
    sim::Job job = sim::load_job({.model = "mnist-mlp", .arch = arch, .settings = settings});
    job.session.share_from = share_from;
    return run_job(std::move(job)).report;
  };
  const traces::Report shared = run(2);
  const traces::Report each = run(1000);
  CHECK(shared.seconds() == Approx(each.seconds()).epsilon(0.05));
  CHECK(shared.traffic.link_bytes == Approx(each.traffic.link_bytes).epsilon(0.001));
  CHECK(shared.chip_details.size() == each.chip_details.size());
}

TEST_CASE("sharding: a plan that cannot be is refused, with the nearest that can") {
  using Catch::Contains;
  const auto run = [](const char* model, const Settings& settings) {
    run_job(yaml_job(model, "tpu-v4", settings));
  };
  CHECK_THROWS_WITH(run(kPerceptron, {{"plan.expert_parallel", "4"}}),
                    Contains("is 4") && Contains("only 1 works"));
  CHECK_THROWS_WITH(run(kTrainedDecoder, {{"plan.expert_parallel", "3"}}),
                    Contains("the 4 experts; use 2 or 4"));
  CHECK_THROWS_WITH(
      run(kPerceptron, {{"plan.tensor_parallel", "8"}, {"plan.replicas", "3"}, {"arch.chips", "16"}}),
      Contains("needs 24 chips") && Contains("plan.replicas=2") && Contains("arch.chips=24"));
  CHECK_THROWS_WITH(run(kPerceptron, {{"plan.stage_chips", "[0, 2]"}}),
                    Contains("leaves chip 1 without a stage"));
}

}  // namespace tilesim::testing
