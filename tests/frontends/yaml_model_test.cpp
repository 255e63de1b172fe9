#include <catch2/catch.hpp>

#include "compiler/summary.hpp"
#include "frontends/formats/load.hpp"
#include "frontends/yaml/expression.hpp"
#include "sim/config/architecture.hpp"
#include "tests/support/cli.hpp"

namespace tilesim::sim {
namespace {

using Catch::Contains;
using Names = std::vector<std::string>;

compiler::Model load_named(const std::string& name, frontends::LoadOptions options = {}) {
  static const tiles::Target target = load_target(kDefaultPreset);
  options.target = &target;
  return frontends::load_model(name, options);
}

/// The text starts on line 2.
compiler::Model load_text(const std::string& text, const frontends::LoadOptions& options = {}) {
  const testing::TempFolder folder;
  return load_named(folder.write("m.yaml", "format: 1\n" + text), options);
}

/// The layers start on line 4.
compiler::Model load_layers(const std::string& layers, const frontends::LoadOptions& options = {}) {
  return load_text("inputs: {x: {shape: [2, 4]}}\nlayers:\n" + layers, options);
}

Names layer_names(const compiler::Model& model) {
  Names names;
  for (const graph::Layer& layer : model.graph.layers()) names.push_back(layer.name);
  return names;
}

TEST_CASE("expressions follow Python") {
  const auto value = [](const char* text) {
    return frontends::evaluate_expression(text, [](const std::string&) { return "6"; });
  };
  CHECK(value("1 + $n * (2 - 5)") == "-17");
  CHECK(value("20 - ${n} - 4") == "10");
  CHECK(value("-7 // 2") == "-4");
  CHECK(value("-7 % 3") == "2");
  CHECK(value("relu if $n >= 6 and not $n != 6 else linear") == "relu");
  CHECK(value("1 if $n < 6 or $n > 6 else 2 if $n <= 5 else 0.5") == "0.5");
  CHECK_THROWS_WITH(value("$n / 4"), Contains("not a whole number"));
  CHECK_THROWS_WITH(value("$n % 0"), Contains("zero"));
  CHECK_THROWS_WITH(value("4611686018427387904 * $n"), Contains("overflows"));
  CHECK_THROWS_WITH(value("($n"), Contains("expected ')'"));
}

TEST_CASE("repeats number their layers, and a bare name means the latest turn") {
  compiler::Model model = load_layers(R"(
  - {repeat: 2, index: i, layers: [{name: fc, op: Dense, units: 8 * ($i + 1)}, {op: relu}]}
  - {op: relu, inputs: [fc_0]}
  - {op: relu, inputs: [fc]})");
  CHECK(layer_names(model) == Names{"fc_0", "relu_0", "fc_1", "relu_1", "relu", "relu.2"});
  CHECK(model.graph.get("relu").shape() == Dims{2, 8});
  CHECK(model.graph.get("relu.2").shape() == Dims{2, 16});
  CHECK(model.outputs == Names{"relu.2"});
}

TEST_CASE("blocks take arguments and inputs, scope their names, and are numbered") {
  compiler::Model model = load_text(R"(
params: {wide: 6}
inputs: {p: [2, 4], q: [2, 6]}
blocks:
  plain: {inline: true, layers: [{name: act, op: relu}]}
  join:
    inputs: [a, b]
    params: {units: $wide, project: true}
    layers:
      - {name: fc, op: dense, units: $units, if: $project}
      - {name: sum, op: add, inputs: [fc, b]}
      - {name: end, block: plain}
layers:
  - {name: one, block: join, inputs: [p, q], implementation: generic}
  - {name: two, block: join, inputs: [one, one/fc], project: false}
  - {name: top, op: relu})");
  CHECK(layer_names(model) == Names{"one/fc", "one/sum", "one/end/act", "two/sum", "two/end/act", "top"});
  std::vector<int> blocks;
  for (const graph::Layer& layer : model.graph.layers()) blocks.push_back(layer.block);
  CHECK(blocks == std::vector{0, 0, 0, 1, 1, -1});
  CHECK(model.graph.get("two/fc") == model.graph.get("one"));
  CHECK(model.graph.get("one/fc/kernel").shape() == Dims{4, 6});
  CHECK(model.graph.layers()[2].implementation == graph::Implementation::Generic);
  CHECK(!model.graph.layers()[3].implementation);
}

TEST_CASE("A setting reaches parameters, layers, the plan and training") {
  compiler::Model model = load_text(R"(
params: {batch: 2, rows: $batch * 2}
inputs: {x: {shape: [$rows, 4], dtype: float32, requires_grad: true}, ids: {shape: [3], dtype: int32}}
layers: [{name: a, op: dense, units: 3, inputs: x}, {name: b, op: dense, units: 3, repeat: 2}, {name: loss, op: reduce_sum}]
training: {loss: loss, optimizer: sgd})",
                                    {.settings = {{"model.batch", "5"},
                                                  {"layers.b.units", "7"},
                                                  {"layers.b_1.units", "9"},
                                                  {"plan.dtype", "half"},
                                                  {"training.optimizer", "Adam"}}});
  CHECK(model.graph.get("b_0").type() == memory::TensorType{memory::DType::Float16, {10, 7}});
  CHECK(model.graph.get("b_1").shape() == Dims{10, 9});
  CHECK(model.graph.get("ids").dtype() == memory::DType::Int32);
  CHECK(model.graph.get("x").info().trainable);
  CHECK(model.training.value().optimizer == compiler::Optimizer::Adam);
}

TEST_CASE("an open dimension is fixed by --shape or a feed, and is otherwise asked for") {
  const std::string text = "inputs: {x: {shape: [null, 4]}}\nlayers: [{op: relu}]";
  CHECK(load_text(text, {.shapes = {{"x", {3, 4}}}}).graph.get("x").shape() == Dims{3, 4});
  const frontends::LoadOptions replicated{.settings = {{"plan.replicas", "2"}},
                                          .feed_shapes = {{"x", {2, 5, 4}}}};
  CHECK(load_text(text, replicated).graph.get("x").shape() == Dims{5, 4});
  const frontends::LoadOptions in_turns{.settings = {{"plan.micro_batches", "2"}},
                                        .feed_shapes = {{"x", {6, 4}}}};
  CHECK(load_text(text, in_turns).graph.get("x").shape() == Dims{3, 4});
  CHECK_THROWS_WITH(load_text(text), Contains("m.yaml:2") && Contains("--shape x=1x4"));
  CHECK_THROWS_WITH(load_text(text, {.shapes = {{"x", {3, 5}}}}), Contains("[?, 4]") && Contains("[3, 5]"));
}

TEST_CASE("a model extends another with more inputs and layers") {
  compiler::Model model = load_text(R"(
extends: resnet18
params: {batch: 4}
inputs: {labels: {shape: [$batch], dtype: int32}}
layers: [{name: loss, op: softmax_cross_entropy, inputs: [logits, labels]}]
training: {loss: loss})");
  CHECK(model.name == "m");
  CHECK(model.graph.get("logits").shape() == Dims{4, 1000});
  CHECK(model.outputs == Names{"loss"});
}

// The trainable weights are those that torchvision counts; each normalised channel adds two moving
// statistics.
TEST_CASE("the bundled models have their published sizes") {
  const auto [name, parameters, flops] = GENERATE(table<const char*, Index, double>({
      {"resnet18", 11'689'512 + 2 * 4'800, 3.63e9},
      {"resnet50", 25'557'032 + 2 * 26'560, 8.18e9},
      {"mobilenet-v2", 3'504'872 + 2 * 17'056, 0.6e9},
  }));
  const compiler::LayerTotals total = compiler::summarize(load_named(name).graph).total;
  CHECK(total.parameters == parameters);
  CHECK(static_cast<double>(total.flops) == Approx(flops).margin(6e7));
}

TEST_CASE("a faulty model is refused with its line, its key and the nearest word") {
  CHECK_THROWS_WITH(load_layers("- {op: dense}"), Contains("m.yaml:4") && Contains("units"));
  CHECK_THROWS_WITH(load_layers("- {op: denes}"), Contains("m.yaml:4") && Contains("'dense'"));
  CHECK_THROWS_WITH(load_layers("- op: dense\n  unit: 3"), Contains("m.yaml:5") && Contains("'units'"));
  CHECK_THROWS_WITH(load_layers("- {op: relu, inputs: [y]}"),
                    Contains("m.yaml:4: inputs") && Contains("'x'"));
  CHECK_THROWS_WITH(load_layers("- {op: relu, name: x}"), Contains("same name"));
  CHECK_THROWS_WITH(load_layers("- {op: dense, units: $n}"), Contains("m.yaml:4: units") && Contains("'$n'"));
  CHECK_THROWS_WITH(load_layers("- {op: relu}\noutput: [x]"), Contains("m.yaml:5") && Contains("'outputs'"));
  CHECK_THROWS_WITH(load_layers("- {op: relu}\nplan: {replica: 2}"),
                    Contains("m.yaml:5") && Contains("'replicas'"));
  CHECK_THROWS_WITH(load_layers("- {op: relu}", {.settings = {{"layers.rlu.x", "1"}}}), Contains("'relu'"));
  CHECK_THROWS_WITH(load_named("resnet50", {.settings = {{"model.bach", "1"}}}), Contains("'batch'"));
  CHECK_THROWS_WITH(load_named("resnet50", {.settings = {{"batch", "1"}}}), Contains("model."));
  CHECK_THROWS_WITH(load_named("resnet5"), Contains("mean 'resnet50'"));
  CHECK_THROWS_WITH(load_text("inputs: {x: [0]}\nlayers: [{op: relu}]"), Contains("not positive"));
  CHECK_THROWS_WITH(load_text("inputs: {x: [1e10, 1e10]}\nlayers: [{op: relu}]"), Contains("overflows"));
}

TEST_CASE("models past a limit are refused") {
  CHECK_THROWS_WITH(load_layers("- {op: relu, repeat: 1e9}"), Contains("10000"));
  CHECK_THROWS_WITH(load_layers("- {repeat: 1e4, layers: [{repeat: 1e4, layers: []}]}"),
                    Contains("100000 layers"));
  CHECK_THROWS_WITH(load_layers("- {block: b}\nblocks: {b: {layers: [{block: b}]}}"), Contains("itself"));
  std::string doubling = "- {op: relu}\nparams:\n  p0: 1\n";
  for (int level = 1; level < 40; ++level)
    doubling += fmt::format("  p{0}: [$p{1}, $p{1}]\n", level, level - 1);
  CHECK_THROWS_WITH(load_layers(doubling), Contains("expands to more than"));
}

TEST_CASE("the largest integer is refused as a size, before any arithmetic on it") {
  const std::string layer = GENERATE("dense, units", "conv2d, kernel_size: 1, filters",
                                     "conv2d, filters: 1, kernel_size", "slice, size: 1, begin");
  CHECK_THROWS_WITH(
      load_text("inputs: {x: [1, 4, 4, 2]}\nlayers: [{op: " + layer + ": 9223372036854775807}]"),
      Contains("m.yaml:3") && Contains("at most 2^44"));
}

TEST_CASE("unknown ops can be listed instead of refused") {
  const compiler::Model model =
      load_layers("- {op: dense, units: 3}\n- {op: 'My::Op', repeat: 2}\n- {op: relu}\n- {op: other}",
                  {.list_unsupported = true});
  CHECK(model.unsupported_ops == std::map<std::string, int>{{"My::Op", 2}, {"other", 1}});
  CHECK(layer_names(model) == Names{"dense"});
}

}  // namespace
}  // namespace tilesim::sim
