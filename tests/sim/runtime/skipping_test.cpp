// Without values, equal turns of loops are skipped. A run with values walks through every turn.
#include <catch2/catch.hpp>

#include "tests/support/pod.hpp"
#include "tests/support/simulate.hpp"
#include "tiles/joint_skips.hpp"

namespace tilesim::testing {
namespace {

constexpr const char* kEqualLayers = R"(
params: {depth: 3, width: 16}
inputs: {x: [4, $width]}
layers:
  - {name: layer, op: dense, units: $width, activation: tanh, repeat: $depth}
  - {name: loss, op: reduce_mean}
training: {loss: loss}
)";

traces::Report report_with(bool values, const std::string& arch, const Settings& settings) {
  sim::Job job = yaml_job(kEqualLayers, arch, settings);
  sim::Session session(std::move(job.model), job.target, job.request,
                       {.values = values, .traced_pipeline_turns = 0});
  session.step();
  return session.report();
}

void require_same_figures(const traces::Report& skipped, const traces::Report& walked) {
  REQUIRE(walked.memory.fits);
  CHECK(2 * skipped.simulated_events < walked.simulated_events);
  CHECK(skipped.cycles == walked.cycles);
  CHECK(skipped.traffic.link_bytes == walked.traffic.link_bytes);
  for (std::size_t chip = 0; chip < walked.chip_details.size(); ++chip) {
    CHECK(skipped.chip_details.at(chip).cycles == walked.chip_details[chip].cycles);
    CHECK(skipped.chip_details.at(chip).bubble_cycles == walked.chip_details[chip].bubble_cycles);
  }
  for (std::size_t link = 0; link < walked.links.size(); ++link) {
    CHECK(skipped.links.at(link).messages == walked.links[link].messages);
    CHECK(skipped.links.at(link).busy_cycles == walked.links[link].busy_cycles);
  }
  for (std::size_t step = 0; step < walked.steps.size(); ++step)
    REQUIRE(skipped.steps.at(step).engine_cycles == walked.steps[step].engine_cycles);
  // Skipped micro-batches are spread evenly over a repeat's layers, of which the first waits a little more.
  for (std::size_t layer = 0; layer < walked.layers.size(); ++layer) {
    CAPTURE(walked.layers[layer].name);
    CHECK(skipped.layers.at(layer).cycles[traces::Activity::Compute] ==
          Approx(walked.layers[layer].cycles[traces::Activity::Compute]).epsilon(0.01));
  }
}

}  // namespace

TEST_CASE("Chips that skip micro-batches together give the figures of running each") {
  const std::string arch = GENERATE("ipu-mk2", "tpu-v4");
  Settings settings = GENERATE(values<Settings>({
      {{"plan.replicas", "4"}, {"plan.shard_weights", "true"}},
      {{"plan.tensor_parallel", "2"}},
      {{"plan.stages", "3"}},
      {{"plan.stages", "2"}, {"plan.replicas", "2"}, {"plan.tensor_parallel", "2"}},
  }));
  settings.insert({{"plan.micro_batches", "60"}, {"arch.tiles.count", "2"}});
  CAPTURE(arch, settings);
  require_same_figures(report_with(false, arch, settings), report_with(true, arch, settings));
}

TEST_CASE("Chips whose pace alternates agree on a longer period") {
  tiles::JointSkips skips;
  const int first = skips.add_chip();
  const int second = skips.add_chip();
  CHECK(skips.periods_to_skip(0, 12, first, 500, 9) == 0);
  CHECK(skips.periods_to_skip(0, 1, first, 0, 110) == 0);
  // The first chip will have 8 periods to spare when it is next asked.
  CHECK(skips.periods_to_skip(0, 12, second, 500, 10) == 8);
  CHECK(skips.periods_to_skip(0, 1, first, 40, 100) == 0);
  CHECK(skips.periods_to_skip(0, 12, first, 500, 8) == 8);
  CHECK(skips.periods_to_skip(0, 12, second, 500, 1) == 0);
}

TEST_CASE("Skipped micro-batches count for every layer of a repeat") {
  const Settings settings{{"model.depth", "24"},
                          {"model.width", "128"},
                          {"plan.micro_batches", "40"},
                          {"plan.replicas", GENERATE("1", "2")},
                          {"plan.shard_weights", "true"},
                          {"plan.placement", "main"},
                          {"arch.memory.tcm.size", "64 KiB"},
                          {"arch.tiles.count", "1"}};
  CAPTURE(settings);
  require_same_figures(report_with(false, "tpu-v5e", settings), report_with(true, "tpu-v5e", settings));
}

}  // namespace tilesim::testing
