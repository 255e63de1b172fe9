// Values come from executing the program that is timed, so a wrong program gives wrong values.
#include <catch2/catch.hpp>

#include "compiler/executable.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/product/product.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::sim {
namespace {

using kernels::operator+;

constexpr Index kSide = 48;

/// y = (a . b) . b + a, on 16 tiles.
struct ResidualProduct {
  ResidualProduct() {
    testing::Random random(7);
    const memory::TensorType type{memory::DType::Float32, {kSide, kSide}};
    feeds = {{"a", testing::random_tensor(random, type)}, {"b", testing::random_tensor(random, type)}};
    compiler::Model model;
    const graph::Tensor a = model.graph.input("a", type);
    const graph::Tensor b = model.graph.input("b", type);
    model.graph.name(kernels::matmul(kernels::matmul(a, b), b) + a, "y");
    executable = compiler::compile(model, testing::preset("ipu-mk2", {"arch.tiles.count=16"}),
                                   {.fetches = {"y"}}, true);

    const std::vector<double> right = feeds.at("b").doubles();
    const auto times_b = [&](const std::vector<double>& left, std::vector<double> sum) {
      for (Index i = 0; i < kSide * kSide; ++i) {
        for (Index k = 0; k < kSide; ++k)
          sum[i] += left[i / kSide * kSide + k] * right[k * kSide + i % kSide];
      }
      return sum;
    };
    want = times_b(times_b(feeds.at("a").doubles(), std::vector<double>(kSide * kSide)),
                   feeds.at("a").doubles());
  }

  double error_of(const compiler::Executable& changed) const {
    return testing::largest_error(Session(changed, {.values = true}).step(feeds).values.at("y"), want);
  }

  NamedTensors feeds;
  compiler::Executable executable;
  std::vector<double> want;
};

}  // namespace

TEST_CASE_METHOD(ResidualProduct, "Dropping any one transfer gives wrong values") {
  REQUIRE(error_of(executable) == 0);
  int dropped = 0;
  const std::vector<tiles::Step>& steps = executable.stages[0].loaded.program.steps;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const auto* exchange = std::get_if<tiles::Exchange>(&steps[step].action);
    for (int transfer = 0; exchange != nullptr && transfer < std::ssize(exchange->transfers);
         ++transfer, ++dropped) {
      compiler::Executable broken = executable;
      auto& transfers =
          std::get<tiles::Exchange>(broken.stages[0].loaded.program.steps[step].action).transfers;
      transfers.erase(transfers.begin() + transfer);
      CHECK(error_of(broken) > 0.01);
    }
  }
  CHECK(dropped >= 4);
}

TEST_CASE_METHOD(ResidualProduct, "Two live tensors at one address give wrong values") {
  compiler::Executable broken = executable;
  tiles::LoadedProgram& loaded = broken.stages[0].loaded;
  const auto first_product = std::ranges::find_if(loaded.program.steps, [](const tiles::Step& step) {
    return std::holds_alternative<tiles::ComputeSet>(step.action);
  });
  const std::vector<tiles::VariableId>& operands = std::get<tiles::ComputeSet>(first_product->action).inputs;
  const auto lower = [&](tiles::VariableId id) { return loaded.allocation.addresses[id][0]; };
  const auto [low, high] = std::ranges::minmax(operands[0], operands[1], {}, lower);
  loaded.allocation.addresses[high][0] = lower(low);
  CHECK(error_of(broken) > 0.01);
}

TEST_CASE("A program fits a TCM of exactly its size, and not one a byte smaller") {
  compiler::Model model{.outputs = {"y"}};
  model.graph.name(kernels::activate(model.graph.input("x", {memory::DType::Float32, {1000}}), "relu"), "y");
  tiles::Target target = testing::preset("ipu-mk2", {"arch.tiles.count=1", "arch.memory.tcm.reserved=96"});
  target.tiles.code = {};
  target.tcm.size = 96 + 4000;  // The result takes the bytes of the input.
  CHECK(testing::time_model(model, target).memory.fits);
  CHECK(testing::simulate(model, target, {.fetches = {"y"}}).values.contains("y"));
  --target.tcm.size;
  CHECK_FALSE(testing::time_model(model, target).memory.fits);
}

TEST_CASE("A long chain reuses its memory, and its report grows with its layers alone") {
  const auto report_of = [](int layers) {
    compiler::Model model{.outputs = {"y"}};
    model.plan.implementation = graph::Implementation::Generic;
    graph::Tensor x = model.graph.input("x", {memory::DType::Float32, {1472, 256}});
    for (int layer = 0; layer < layers; ++layer) x = kernels::activate(x, "tanh");
    model.graph.name(x, "y");
    return testing::time_model(model, testing::preset("ipu-mk2"));
  };
  const traces::Report report = report_of(1000);
  CHECK(report.tiles[report.memory.fullest_tile].bytes[traces::Category::Activations] == 256 * 4);
  CHECK(report.timeline.size() == 1000);
  CHECK(report.tile_details.empty());
}

}  // namespace tilesim::sim
