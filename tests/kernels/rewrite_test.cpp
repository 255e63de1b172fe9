#include "graph/rewrite.hpp"

#include <catch2/catch.hpp>
#include <cmath>

#include "graph/rule.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/norm/norm.hpp"
#include "kernels/product/product.hpp"
#include "kernels/views/views.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::kernels {
namespace {

using Catch::Contains;

RewriteLog rewrite_with(Graph& graph, const Tensors& kept, const std::vector<const Rule*>& rules) {
  RewriteLog log;
  apply_rules({graph, ids_of(kept), [](int) { return false; }, log}, rules);
  return log;
}

Rule unary_rule(const std::string& name, int priority, const Pattern& pattern, Fn becomes) {
  return {name,     RuleStage::Recognise,
          priority, pattern,
          {},       [becomes](const Match& match) { return Tensors{apply(becomes, {match["x"]})}; }};
}

std::ptrdiff_t uses_of(const traces::Report& report, const std::string& rule) {
  return std::ranges::count(report.decisions.rewrites, rule, &traces::Rewrite::rule);
}

TEST_CASE("a rule leaves alone what is fetched or read from outside its pattern") {
  const Rule rule =
      unary_rule("abs of neg", kMiddle, op_named("abs", {op_named("negative", {"x"})}), Fn::Abs);
  Graph graph;
  const Tensor negated = apply(Fn::Neg, {graph.input("x", {DType::Float32, {4}})});
  Tensors kept{apply(Fn::Abs, {negated})};
  std::size_t expected = 0;
  SECTION("alone") { expected = 1; }
  SECTION("fetched") { kept.push_back(negated); }
  SECTION("read twice") { kept.push_back(apply(Fn::Exp, {negated})); }
  CHECK(rewrite_with(graph, kept, {&rule}).rewrites.size() == expected);
}

TEST_CASE("a label that is used twice is one tensor, in either order of operands") {
  const Rule rule = unary_rule(
      "swish", kMiddle,
      op_named(info_of(Fn::Mul).name, {"x", op_named("sigmoid", {"x"})}, Pattern::Operands::EitherOrder),
      Fn::Swish);
  Graph graph;
  const Tensor a = graph.input("a", {DType::Float32, {4}});
  const Tensor b = graph.input("b", {DType::Float32, {4}});
  const Tensors kept{a * apply(Fn::Sigmoid, {a}), apply(Fn::Sigmoid, {b}) * b, a * apply(Fn::Sigmoid, {b})};
  CHECK(rewrite_with(graph, kept, {&rule}).rewrites.size() == 2);
  CHECK(graph.nodes().size() == 4);
}

TEST_CASE("rules run by priority, and those that never stop are refused by name") {
  Graph graph;
  const Tensors kept{apply(Fn::Sin, {graph.input("x", {DType::Float32, {4}})})};
  const Rule there = unary_rule("there", kEarly, op_named("sin", {"x"}), Fn::Cos);
  Rule back = unary_rule("back", kLate, op_named("cos", {"x"}), Fn::Sin);
  const RewriteLog log = rewrite_with(graph, kept, {&back, &there});
  REQUIRE(log.rewrites.size() == 2);
  CHECK(log.rewrites[0].rule == "there");

  back.priority = kEarly;
  CHECK_THROWS_WITH(rewrite_with(graph, kept, {&back, &there}),
                    Contains("for ever") && Contains("'there'") && Contains("'back'"));
}

TEST_CASE("a rule that doubles the graph is refused before the graph is large") {
  Graph graph;
  const Tensors kept{apply(Fn::Sin, {graph.input("x", {DType::Float32, {4}})})};
  const Rule twice{
      "twice", RuleStage::Recognise,
      kEarly,  op_named("sin", {"x"}),
      {},      [](const Match& match) { return Tensors{apply(Fn::Sin, {apply(Fn::Sin, {match["x"]})})}; }};
  CHECK_THROWS_WITH(rewrite_with(graph, kept, {&twice}), Contains("'twice'"));
  CHECK(graph.nodes().size() < 2000);
}

/// relu(batch_norm(x . w + bias) + skip), with the channels on axis 1 as in an NCHW model.
struct NormalisedProduct {
  static constexpr Index kImages = 2;
  static constexpr Index kPixels = 6;
  static constexpr Index kDepth = 5;
  static constexpr Index kChannels = 6;
  static constexpr double kEpsilon = 1.5;

  NormalisedProduct() {
    Graph& graph = model.graph;
    const auto weight = [&](const char* name, const Dims& shape) {
      return graph.weight(name, {DType::Float32, shape}, {});
    };
    graph.begin_layer({"product"});
    const Tensor sums = matmul(graph.input("x", {DType::Float32, {kImages * kPixels, kDepth}}),
                               weight("w", {kDepth, kChannels}));
    Tensor y =
        transpose(reshape(sums, {kImages, kPixels, kChannels}), {0, 2, 1}) + weight("bias", {kChannels, 1});
    graph.name(y, "biased");
    graph.begin_layer({"norm"});
    y = batch_norm_inference(y, weight("gamma", {kChannels}), weight("beta", {kChannels}),
                             weight("mean", {kChannels}), weight("variance", {kChannels}), kEpsilon, 1);
    graph.begin_layer({"tail"});
    graph.name(activate(y + graph.input("skip", y.type()), "relu"), "y");
  }

  sim::NamedTensors draw(testing::Random& random) {
    sim::NamedTensors feeds;
    for (const char* name : {"x", "w", "bias", "gamma", "beta", "mean", "variance", "skip"})
      feeds[name] = testing::random_tensor(random, model.graph.get(name).type());
    return feeds;
  }

  static std::vector<double> reference(const sim::NamedTensors& feeds) {
    const auto at = [&](const char* name, Index element) { return feeds.at(name).doubles()[element]; };
    std::vector<double> y;
    for (Index element = 0; element < kImages * kChannels * kPixels; ++element) {
      const Index channel = element / kPixels % kChannels;
      const Index row = element / (kPixels * kChannels) * kPixels + element % kPixels;
      double sum = at("bias", channel);
      for (Index k = 0; k < kDepth; ++k) sum += at("x", row * kDepth + k) * at("w", k * kChannels + channel);
      const double normal = (sum - at("mean", channel)) / std::sqrt(at("variance", channel) + kEpsilon);
      y.push_back(std::max(0.0, normal * at("gamma", channel) + at("beta", channel) + at("skip", element)));
    }
    return y;
  }

  compiler::Model model;
};

TEST_CASE(
    "bias, batch norm, residual and activation fuse through views, and follow weights that are fed later") {
  testing::Random random(GENERATE(range(1, 9)));
  NormalisedProduct network;
  sim::Session session(network.model, testing::random_machine(random), {{"y"}}, {.values = true});
  sim::NamedTensors feeds = network.draw(random);
  CHECK(testing::largest_error(session.step(feeds).values.at("y"), NormalisedProduct::reference(feeds)) <
        1e-5);
  feeds["mean"] = network.draw(random).at("mean");
  const sim::NamedTensors later{{"x", feeds["x"]}, {"skip", feeds["skip"]}, {"mean", feeds["mean"]}};
  CHECK(testing::largest_error(session.step(later).values.at("y"), NormalisedProduct::reference(feeds)) <
        1e-5);

  const traces::Report& report = session.report();
  CHECK(uses_of(report, "fold_weights") == 1);
  CHECK(uses_of(report, "fuse_into_product") == 4);
  REQUIRE(report.layers.size() == 3);
  CHECK(report.layers[1].cycles.total() == 0);
  CHECK(session.weight_names().size() == 6);
}

TEST_CASE("fusion stops at a fetched tensor and at a generic layer") {
  NormalisedProduct network;
  const tiles::Target target = testing::preset("ipu-mk2", {"arch.tiles.count=4"});
  CHECK(uses_of(testing::time_model(network.model, target, {{"y", "biased"}}), "fuse_into_product") == 1);
  network.model.plan.implementation = Implementation::Generic;
  CHECK(testing::time_model(network.model, target, {{"y"}}).decisions.rewrites.empty());
}

TEST_CASE("a batch norm whose weights train is not folded") {
  NormalisedProduct network;
  Graph& graph = network.model.graph;
  graph.name(reshape(slice(reshape(graph.get("y"), {-1}), 0, 0, 1), {}), "loss");
  network.model.training = compiler::Training{"loss"};
  CHECK(uses_of(testing::time_model(network.model, testing::preset("ipu-mk2", {"arch.tiles.count=4"})),
                "fold_weights") == 0);
}

TEST_CASE("an operand along the rows is not taken for one along the columns") {
  compiler::Model model;
  Graph& graph = model.graph;
  const Tensor x = graph.input("x", {DType::Float32, {2, 2}});
  graph.name(transpose(matmul(x, x), {1, 0}) + graph.input("row", {DType::Float32, {2}}), "y");
  const sim::NamedTensors feeds{
      {"x", HostTensor::from_doubles(DType::Float32, {2, 2}, std::vector<double>{1, 2, 3, 4})},
      {"row", HostTensor::from_doubles(DType::Float32, {2}, std::vector<double>{100, 200})}};
  CHECK(testing::simulate(model, testing::preset("ipu-mk2"), {{"y"}}, feeds).values.at("y").doubles() ==
        std::vector<double>{107, 215, 110, 222});
}

}  // namespace
}  // namespace tilesim::kernels
