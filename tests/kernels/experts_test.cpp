#include <catch2/catch.hpp>
#include <numeric>

#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {
namespace {

constexpr const char* kExpertsModel = R"(
params: {tokens: 6, width: 4, units: 3, top_k: 2, renormalize: true}
inputs: {x: {shape: [$tokens, $width]}}
layers:
  - {name: moe, op: top_k_experts, experts: 8, units: $units, top_k: $top_k, renormalize: $renormalize}
)";

/// One token after another, with loops.
std::vector<double> mixture_by_loops(const sim::NamedTensors& feeds, Index top_k, bool renormalize) {
  const auto of = [&](const char* name) { return feeds.at(name).doubles(); };
  const auto x = of("x"), router = of("moe/router"), gate = of("moe/gate"), up = of("moe/up"),
             down = of("moe/down");
  constexpr int kWidth = 4, kUnits = 3, kExperts = 8;
  std::vector<double> y(x.size());
  for (std::size_t token = 0; token < x.size(); token += kWidth) {
    const auto times = [&](const double* column, int stride) {
      double sum = 0;
      for (int i = 0; i < kWidth; ++i) sum += x[token + i] * column[Index{i} * stride];
      return sum;
    };
    std::vector<double> powers;
    std::vector<int> order(kExperts);
    std::iota(order.begin(), order.end(), 0);
    for (const int expert : order) powers.push_back(std::exp(times(&router[expert], kExperts)));
    std::ranges::stable_sort(order, std::greater(), [&](int expert) { return powers[expert]; });
    double total = 0;
    for (int place = 0; place < (renormalize ? top_k : kExperts); ++place) total += powers[order[place]];
    for (int place = 0; place < top_k; ++place) {
      const int expert = order[place];
      for (int unit = 0; unit < kUnits; ++unit) {
        const double gated = times(&gate[expert * kWidth * kUnits + unit], kUnits);
        const double hidden =
            gated / (1 + std::exp(-gated)) * times(&up[expert * kWidth * kUnits + unit], kUnits);
        for (int i = 0; i < kWidth; ++i)
          y[token + i] += powers[expert] / total * hidden * down[(expert * kUnits + unit) * kWidth + i];
      }
    }
  }
  return y;
}

TEST_CASE("experts: every token meets its best experts, however uneven the routing") {
  const Index top_k = GENERATE(1, 3);
  const bool renormalize = GENERATE(true, false);
  const bool all_alike = GENERATE(true, false);
  const sim::Job job = yaml_job(kExpertsModel, "ipu-mk2",
                                {{"arch.tiles.count", "5"},
                                 {"model.top_k", std::to_string(top_k)},
                                 {"model.renormalize", renormalize ? "true" : "false"}});
  Random random(3);
  sim::NamedTensors feeds;
  for (const auto& [name, id] : job.model.graph.names()) {
    const graph::TensorInfo& info = job.model.graph.info(id);
    if (info.role != graph::Role::Result) feeds[name] = random_tensor(random, info.type);
  }
  if (all_alike) feeds["moe/router"] = memory::HostTensor::zeros(memory::DType::Float32, {4, 8});
  const Simulated run = simulate(job.model, job.target, {.fetches = {"moe"}}, feeds);
  CHECK(largest_error(run.values.at("moe"), mixture_by_loops(feeds, top_k, renormalize)) < 1e-5);
  CHECK(run.report.cycles == time_model(job.model, job.target, {.fetches = {"moe"}}).cycles);
}

TEST_CASE("experts: one token reads its own experts, and many read all") {
  const auto experts_read = [](const char* tokens) {
    const sim::Job job = yaml_job(kExpertsModel, "tpu-v4",
                                  {{"model.tokens", tokens},
                                   {"model.width", "1024"},
                                   {"model.units", "4096"},
                                   {"plan.placement", "main"}});
    return static_cast<double>(time_model(job.model, job.target).traffic.main_bytes) / (3 * 1024 * 4096 * 4);
  };
  CHECK(experts_read("1") == Approx(2).epsilon(0.05));
  CHECK(experts_read("32") == Approx(8).epsilon(0.05));
}

}  // namespace
}  // namespace tilesim::testing
