// Attention, rotary positions, the cache and llama-8b against plain loops.
#include <catch2/catch.hpp>
#include <cmath>
#include <numeric>

#include "tests/sim/training/support.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using memory::DType;
using memory::HostTensor;
using Row = std::vector<double>;
using Rows = std::vector<Row>;  ///< One for each position of a sequence.

Rows rows_of(const HostTensor& tensor, Index first, Index count) {
  const Row all = tensor.doubles();
  const Index width = tensor.shape.back();
  Rows rows;
  for (Index row = first; row < first + count; ++row)
    rows.emplace_back(all.begin() + row * width, all.begin() + (row + 1) * width);
  return rows;
}

void append(Row& all, const Rows& rows) {
  for (const Row& row : rows) all.insert(all.end(), row.begin(), row.end());
}

Rows times(Rows x, const HostTensor& kernel) {
  const Row w = kernel.doubles();
  for (Row& row : x) {
    Row y(w.size() / row.size());
    for (std::size_t i = 0; i < w.size(); ++i) y[i % y.size()] += row[i / y.size()] * w[i];
    row = y;
  }
  return x;
}

Rows turned(Rows x, Index depth, double wavelength, Index first_position = 0) {
  for (Index position = 0; position < std::ssize(x); ++position) {
    Row& row = x[position];
    for (Index at = 0; at < std::ssize(row); ++at) {
      if (at % depth >= depth / 2) continue;
      const double angle =
          static_cast<double>(first_position + position) /
          std::pow(wavelength, 2 * static_cast<double>(at % depth) / static_cast<double>(depth));
      const double a = row[at];
      const double b = row[at + depth / 2];
      row[at] = a * std::cos(angle) - b * std::sin(angle);
      row[at + depth / 2] = b * std::cos(angle) + a * std::sin(angle);
    }
  }
  return x;
}

struct Sight {
  bool causal = true;
  std::size_t window = 1'000'000;
  double soft_cap = 0;
};

Rows attend(const Rows& query, const Rows& key, const Rows& value, Index depth, const Sight& sight) {
  const auto group = static_cast<Index>(query[0].size() / key[0].size());
  Rows result(query.size(), Row(query[0].size()));
  for (std::size_t position = 0; position < query.size(); ++position) {
    for (Index head = 0; head * depth < std::ssize(query[0]); ++head) {
      const double* own = &query[position][head * depth];
      const Index shared = head / group * depth;
      Row weights(sight.causal ? position + 1 : key.size());
      for (std::size_t other = 0; other < weights.size(); ++other) {
        double score = std::inner_product(own, own + depth, &key[other][shared], 0.0) / std::sqrt(depth);
        if (sight.soft_cap > 0) score = sight.soft_cap * std::tanh(score / sight.soft_cap);
        weights[other] = other + sight.window > position ? std::exp(score) : 0;
      }
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (std::size_t other = 0; other < weights.size(); ++other) {
        for (Index i = 0; i < depth; ++i)
          result[position][head * depth + i] += weights[other] / total * value[other][shared + i];
      }
    }
  }
  return result;
}

/// A wavelength of 0 turns nothing.
Rows self_attention(const Rows& x, const sim::NamedTensors& weights, const std::string& layer,
                    const Sight& sight, double wavelength) {
  const auto kernel = [&](const char* role) { return weights.at(fmt::format("{}/{}/kernel", layer, role)); };
  const Index depth = kernel("query").shape.back();
  const auto placed = [&](const Rows& rows) {
    return wavelength > 0 ? turned(rows, depth, wavelength) : rows;
  };
  return times(attend(placed(times(x, kernel("query"))), placed(times(x, kernel("key"))),
                      times(x, kernel("value")), depth, sight),
               kernel("attention_output"));
}

Rows rms_normed(Rows x, const HostTensor& gamma) {
  const Row scales = gamma.doubles();
  for (Row& row : x) {
    const double square =
        std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / static_cast<double>(row.size());
    for (std::size_t i = 0; i < row.size(); ++i) row[i] *= scales[i] / std::sqrt(square + 1e-5);
  }
  return x;
}

template <typename Join>
Rows joined(Rows a, const Rows& b, Join join) {
  for (std::size_t row = 0; row < a.size(); ++row)
    std::ranges::transform(a[row], b[row], a[row].begin(), join);
  return a;
}

Row llama_logits(const Row& ids, const sim::NamedTensors& weights, int depth) {
  Rows x;
  for (const double id : ids)
    x.push_back(rows_of(weights.at("embedding/embeddings"), static_cast<Index>(id), 1)[0]);
  for (int layer = 0; layer < depth; ++layer) {
    const std::string name = fmt::format("decoder_{}/", layer);
    const Rows attended = self_attention(rms_normed(x, weights.at(name + "attention_norm/gamma")), weights,
                                         name + "attention", {}, 500'000);
    x = joined(x, attended, std::plus());
    const Rows normed = rms_normed(x, weights.at(name + "norm/gamma"));
    const Rows gated =
        joined(times(normed, weights.at(name + "gate/kernel")), times(normed, weights.at(name + "up/kernel")),
               [](double gate, double up) { return gate / (1 + std::exp(-gate)) * up; });
    x = joined(x, times(gated, weights.at(name + "down/kernel")), std::plus());
  }
  return times(rms_normed(x, weights.at("norm/gamma")), weights.at("logits/kernel")).back();
}

std::vector<tiles::Target> attention_machines() {
  return {preset("ipu-mk2", {"arch.tiles.count=7"}), preset("tpu-v4"),
          preset("hexagon-v73", {"arch.memory.tcm.size=64 KiB"})};
}

TEST_CASE("rotary turns each pair of features by its position") {
  Random random(1);
  const compiler::Model model = model_of(
      "inputs: {x: [1, 5, 3, 8]}\nlayers: [{name: y, op: rotary, max_wavelength: 50, start_index: 7}]");
  sim::NamedTensors feeds = random_feeds(model, random);
  Row want;
  append(want, turned(rows_of(HostTensor::from_doubles(DType::Float32, {5, 24}, feeds["x"].doubles()), 0, 5),
                      8, 50, 7));
  for (const tiles::Target& target : attention_machines())
    CHECK(largest_error(simulate(model, target, {.fetches = {"y"}}, feeds).values.at("y"), want) < 1e-5);
}

TEST_CASE("grouped attention matches plain loops, whatever the mask and the blocks") {
  Random random(2);
  for (int trial = 0; trial < 24; ++trial) {
    const Index batch = pick(random, 1, 3);
    const Index positions = pick(random, 1, 19);
    const Index key_heads = pick(random, 1, 3);
    const bool causal = trial % 4 != 0;
    const bool rotates = pick(random, 0, 1) == 1;
    const std::string text = fmt::format(
        "inputs: {{x: [{}, {}, 5]}}\nlayers: [{{name: y, op: grouped_query_attention, head_dim: {}, "
        "use_bias: false, "
        "num_query_heads: {}, num_key_value_heads: {}, use_causal_mask: {}, block_size: {}, "
        "rotary_wavelength: {}}}]",
        batch, positions, 2 * pick(random, 1, 3), key_heads * pick(random, 1, 3), key_heads, causal,
        pick(random, 1, positions), rotates ? "100" : "none");
    CAPTURE(trial, text);
    const compiler::Model model =
        model_of(text, {{"plan.implementation", trial % 5 == 0 ? "generic" : "optimized"}});
    const sim::NamedTensors feeds = random_feeds(model, random);
    Row want;
    for (Index sample = 0; sample < batch; ++sample)
      append(want, self_attention(rows_of(feeds.at("x"), sample * positions, positions), feeds, "y", {causal},
                                  rotates ? 100 : 0));
    CHECK(largest_error(
              simulate(model, attention_machines()[trial % 3], {.fetches = {"y"}}, feeds).values.at("y"),
              want) < 1e-4);
  }
}

/// A layer `y` of random sizes that has heads of a depth of 4.
std::string random_attention(Random& random, Index batch, Index positions, const Sight& sight) {
  const Index key_heads = pick(random, 1, 3);
  return fmt::format(
      "inputs: {{x: {{shape: [{}, {}, 5], requires_grad: true}}}}\n"
      "layers:\n- {{name: y, op: grouped_query_attention, head_dim: 4, use_bias: false, num_query_heads: {}, "
      "num_key_value_heads: {}, use_causal_mask: {}, sliding_window: {}, soft_cap: {}}}\n",
      batch, positions, key_heads * pick(random, 1, 3), key_heads, sight.causal,
      sight.causal ? std::to_string(sight.window) : "none",
      sight.soft_cap > 0 ? std::to_string(sight.soft_cap) : "none");
}

Sight random_sight(Random& random, int trial) {
  return {trial % 4 != 0, trial % 2 == 1 ? static_cast<std::size_t>(pick(random, 1, 9)) : Sight().window,
          trial % 5 < 2 ? 0.5 : 0};
}

TEST_CASE("both forms of attention match plain loops, with windows and soft caps") {
  Random random(5);
  for (int trial = 0; trial < 12; ++trial) {
    const Index batch = pick(random, 1, 2);
    const Index positions = pick(random, 1, 70);
    const Sight sight = random_sight(random, trial);
    const std::string text = random_attention(random, batch, positions, sight);
    for (const char* form : {"flash", "materialised"}) {
      CAPTURE(trial, text, form);
      const compiler::Model model = model_of(text, {{"plan.attention", form}});
      const sim::NamedTensors feeds = random_feeds(model, random);
      Row want;
      for (Index sample = 0; sample < batch; ++sample)
        append(want,
               self_attention(rows_of(feeds.at("x"), sample * positions, positions), feeds, "y", sight, 0));
      const Simulated run = simulate(model, attention_machines()[trial % 3], {.fetches = {"y"}}, feeds);
      CHECK(largest_error(run.values.at("y"), want) < 1e-4);
    }
  }
}

TEST_CASE("flash attention's gradients are those that autodiff gives for the primitive ops") {
  Random random(6);
  for (int trial = 0; trial < 9; ++trial) {
    const Index batch = pick(random, 1, 2);
    const Index positions = pick(random, 2, 70);
    const std::string text =
        random_attention(random, batch, positions, random_sight(random, trial)) +
        "- {name: bent, op: activation, activation: tanh}\n- {name: loss, op: reduce_mean}";
    CAPTURE(trial, text);
    const compiler::Request request{.loss = "loss",
                                    .gradients = {"x", "y/query/kernel", "y/key/kernel", "y/value/kernel"}};
    const auto model = [&](const char* form) {
      return model_of(text, {{"plan.attention", form},
                             {"training.loss", "loss"},
                             {"layers.y.dropout", trial % 4 == 3 ? "0.25" : "0"}});
    };
    const sim::NamedTensors feeds = random_feeds(model("flash"), random);
    const Simulated flash = simulate(model("flash"), attention_machines()[trial % 3], request, feeds);
    const Simulated plain = simulate(model("materialised"), preset("tpu-v4"), request, feeds);
    for (const std::string& name : request.gradients)
      CHECK(largest_error(flash.gradients.at(name), plain.gradients.at(name).doubles()) < 1e-5);
  }
}

TEST_CASE("flash attention counts only the scores that its mask leaves") {
  const std::string text =
      "inputs: {x: [1, 2048, 16]}\nlayers: [{op: multi_head_attention, num_heads: 2, key_dim: 64, "
      "use_causal_mask: true}]";
  const tiles::Target target = preset("ipu-mk2", {"arch.tiles.count=64", "arch.memory.tcm.size=4 MiB"});
  const traces::Report flash = time_model(model_of(text), target);
  const traces::Report whole = time_model(model_of(text, {{"plan.implementation", "generic"}}), target);
  CHECK(static_cast<double>(flash.flops) / static_cast<double>(whole.flops) == Approx(0.5).margin(0.02));
}

TEST_CASE(
    "a small llama gives the plain logits, in a prefill and in the steps that follow it through the cache") {
  constexpr int kDepth = 2;
  const Rows sequences{{3, 39, 0, 17, 17, 8, 21}, {5, 1, 30, 2, 11, 38, 9}};
  Random random(3);
  for (const tiles::Target& target : attention_machines()) {
    sim::NamedTensors weights;
    sim::NamedTensors caches;
    Index context = 0;
    for (const Index tokens : {4, 1, 2}) {
      context += tokens;
      CAPTURE(target.name, context);
      const compiler::Model model =
          model_of(fmt::format("extends: llama-8b\nplan: {{dtype: float32}}\nparams: {{batch: 2, tokens: {}, "
                               "context: {}, depth: {}, width: 16, "
                               "hidden: 24, heads: 4, key_value_heads: 2, words: 40}}",
                               tokens, context, kDepth));
      if (weights.empty()) weights = random_feeds(model, random);
      Row ids;
      Row want;
      for (const Row& sequence : sequences) {
        ids.insert(ids.end(), sequence.begin() + context - tokens, sequence.begin() + context);
        append(want, {llama_logits({sequence.begin(), sequence.begin() + context}, weights, kDepth)});
      }
      sim::NamedTensors feeds = weights;
      feeds.merge(caches);
      feeds["ids"] = HostTensor::from_doubles(DType::Int32, {2, tokens}, ids);
      const Simulated run = simulate(model, target,
                                     {.fetches = {"logits", "decoder_0/attention:1", "decoder_0/attention:2",
                                                  "decoder_1/attention:1", "decoder_1/attention:2"}},
                                     feeds);
      CHECK(largest_error(run.values.at("logits"), want) < 1e-3);
      for (const std::string layer : {"decoder_0/attention", "decoder_1/attention"}) {
        caches[layer + "/key_cache"] = run.values.at(layer + ":1");
        caches[layer + "/value_cache"] = run.values.at(layer + ":2");
      }
    }
  }
}

TEST_CASE("llama-8b's decode step on tpu-v4 reads its weights and cache once, at nearly the full bandwidth") {
  constexpr double kTable = 128'256.0 * 4096;
  constexpr double kKernels = 32 * (2 * 4096.0 * 4096 + 2 * 4096.0 * 1024 + 3 * 4096.0 * 14'336) + kTable;
  constexpr double kGammas = 65 * 4096;
  constexpr double kCache = 32 * 2 * 2048 * 1024;
  const auto [type, bytes_each] = GENERATE(table<std::string, double>({{"", 2}, {"int4", 0.5}}));
  const Settings settings = type.empty() ? Settings{} : Settings{{"plan.weight_dtype", type}};
  const traces::Report report =
      run_job(sim::load_job({.model = "llama-8b", .arch = "tpu-v4", .settings = settings})).report;
  CHECK(report.parameters == 8'030'261'248);
  CHECK(report.memory.fits);
  CHECK(static_cast<double>(report.memory.peak_main_bytes) ==
        Approx(bytes_each * kKernels + 2 * (kTable + kGammas + kCache)).epsilon(0.002));
  // Of the table, one row is read.
  const double bytes = bytes_each * kKernels + 2 * (kGammas + kCache);
  CHECK(static_cast<double>(report.traffic.main_bytes) == Approx(bytes).epsilon(0.005));
  CHECK(report.seconds() > bytes / 1200e9);
  if (type.empty()) CHECK(report.seconds() < 1.5 * bytes / 1200e9);
}

TEST_CASE("a window bounds the cache, and plan.cache_dtype narrows it") {
  const auto [window, type, bytes] = GENERATE(table<std::string, std::string, double>({
      {"none", "float32", 2.0 * 4096 * 256 * 4},
      {"none", "int8", 2.0 * 4096 * 256},
      {"1024", "float32", 2.0 * 1024 * 256 * 4},
  }));
  const compiler::Model model = model_of(
      fmt::format("plan: {{placement: main, cache_dtype: {}}}\ninputs: {{x: [1, 1, 1]}}\n"
                  "layers: [{{op: multi_head_attention, num_heads: 2, key_dim: 128, use_causal_mask: true, "
                  "context: 4096, sliding_window: {}}}]",
                  type, window));
  CHECK(static_cast<double>(time_model(model, preset("tpu-v4")).memory.peak_main_bytes) ==
        Approx(bytes).epsilon(0.05));
}

TEST_CASE("a lookup in main memory loads only the rows that it names") {
  const int parts = GENERATE(1, 4);
  const compiler::Model model = model_of(fmt::format(
      "plan: {{placement: main}}\ninputs: {{ids: {{shape: [5], dtype: int32}}}}\n"
      "layers: [{{name: y, op: embedding, input_dim: 400, output_dim: 64, serialization_factor: {}}}]",
      parts));
  Random random(4);
  sim::NamedTensors feeds = random_feeds(model, random);
  feeds["ids"] = HostTensor::from_doubles(DType::Int32, {5}, Row{399, 0, 100, 99, 100});
  Row want;
  for (const Index id : {399, 0, 100, 99, 100}) append(want, rows_of(feeds.at("y/embeddings"), id, 1));
  for (const tiles::Target& target : attention_machines()) {
    const Simulated run = simulate(model, target, {.fetches = {"y"}}, feeds);
    CHECK(largest_error(run.values.at("y"), want) == 0);
    // Five rows in and out, and the ids.
    if (parts == 1) CHECK(run.report.traffic.main_bytes == 2 * 5 * 64 * 4 + 5 * 4);
  }
}

TEST_CASE("attention refuses what it cannot do, naming the key") {
  const auto [arguments, plan, message] = GENERATE(table<std::string, std::string, std::string>({
      {"num_key_value_heads: 3, head_dim: 2", "", "3 must divide the 4 query heads"},
      {"num_key_value_heads: 2, head_dim: 3, rotary_wavelength: 10", "", "an even depth"},
      {"num_key_value_heads: 2, head_dim: 2, context: 2047", "", "this step's 2048 positions"},
      {"num_key_value_heads: 2, head_dim: 2, block_size: 1", "", "at most 1024 blocks"},
  }));
  CHECK_THROWS_WITH(model_of(fmt::format("plan: {{{}}}\ninputs: {{x: [1, 2048, 4]}}\n"
                                         "layers: [{{op: grouped_query_attention, num_query_heads: 4, {}}}]",
                                         plan, arguments)),
                    Contains(message));
}

}  // namespace
}  // namespace tilesim::testing
