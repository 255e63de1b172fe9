// TensorFlow's and Keras's files, and export.
#include <catch2/catch.hpp>
#include <cmath>

#include "base/file.hpp"
#include "frontends/formats/supported_ops.hpp"
#include "tests/support/imported.hpp"

namespace tilesim::testing {
namespace {

using Catch::Contains;
using Numbers = std::vector<double>;

std::string tf_node(const std::string& name, const std::string& op, const std::string& inputs,
                    const std::string& rest = {}) {
  return fmt::format("node {{ name: '{}' op: '{}' input: [{}] {} }}\n", name, op, inputs, rest);
}

std::string attr(const std::string& key, const std::string& value) {
  return fmt::format("attr {{ key: '{}' value {{ {} }} }} ", key, value);
}

std::string dims_text(const Dims& shape) {
  std::string text;
  for (const Index extent : shape) text += fmt::format("dim {{ size: {} }} ", extent);
  return text;
}

std::string declared(const std::string& name, const std::string& op, const Dims& shape) {
  return tf_node(name, op, "",
                 attr("dtype", "type: DT_FLOAT") + attr("shape", "shape { " + dims_text(shape) + "}"));
}

std::string tf_constant(const std::string& name, const Dims& shape, const std::string& values) {
  const char* type = values.starts_with("int") ? "DT_INT32" : "DT_FLOAT";
  return tf_node(name, "Const", "",
                 attr("dtype", fmt::format("type: {}", type)) +
                     attr("value", fmt::format("tensor {{ dtype: {} tensor_shape {{ {} }} {} }}", type,
                                               dims_text(shape), values)));
}

/// loss = sum((x w)^2), from w = [1, 2].
std::string squares_graph() {
  return declared("x", "Placeholder", {-1, 2}) + declared("w", "VarHandleOp", {2}) +
         tf_constant("first", {2}, "float_val: [1, 2]") +
         tf_node("w/Assign", "AssignVariableOp", "'w', 'first'") + tf_node("init", "NoOp", "'^w/Assign'") +
         tf_node("read", "ReadVariableOp", "'w'", attr("dtype", "type: DT_FLOAT")) +
         tf_node("y", "Mul", "'x', 'read:0'") + tf_node("squares", "Square", "'y'") +
         tf_constant("axes", {2}, "int_val: [0, 1]") + tf_node("loss", "Sum", "'squares', 'axes'");
}

TEST_CASE("TensorFlow: a pooling window keeps height and width apart in both layouts") {
  const auto pooled = [](const std::string& format, const Dims& shape, const std::string& window,
                         const std::vector<float>& x) {
    const ModelFile file("graph.pbtxt", declared("x", "Placeholder", shape) +
                                            tf_node("y", "MaxPool", "'x'",
                                                    attr("data_format", "s: '" + format + "'") +
                                                        attr("padding", "s: 'VALID'") +
                                                        attr("ksize", "list { i: " + window + " }") +
                                                        attr("strides", "list { i: " + window + " }")));
    return file.fetch("y", {{"x", float_tensor(shape, x)}});
  };
  CHECK(pooled("NHWC", {1, 2, 2, 2}, "[1, 1, 2, 1]", {1, 2, 3, 4, 5, 6, 7, 8}) == Numbers{3, 4, 7, 8});
  CHECK(pooled("NCHW", {1, 2, 2, 2}, "[1, 1, 1, 2]", {1, 2, 3, 4, 5, 6, 7, 8}) == Numbers{2, 4, 6, 8});
}

TEST_CASE("TensorFlow: a convolution with unequal sides in both layouts") {
  const auto convolved = [](const std::string& format, const Dims& shape, const std::string& strides) {
    const ModelFile file(
        "graph.pbtxt",
        declared("x", "Placeholder", shape) + tf_constant("w", {2, 1, 1, 1}, "float_val: [1, 10]") +
            tf_node("y", "Conv2D", "'x', 'w'",
                    attr("data_format", "s: '" + format + "'") + attr("padding", "s: 'VALID'") +
                        attr("strides", "list { i: " + strides + " }")));
    return file.fetch("y", {{"x", float_tensor(shape, {1, 2, 3, 4, 5, 6})}});
  };
  CHECK(convolved("NHWC", {1, 2, 3, 1}, "[1, 1, 2, 1]") == Numbers{41, 63});
  CHECK(convolved("NCHW", {1, 1, 2, 3}, "[1, 1, 1, 2]") == Numbers{41, 63});
}

TEST_CASE("TensorFlow: names with an output's number, and empty tensors") {
  const ModelFile file("graph.pbtxt",
                       declared("x", "Placeholder", {4}) + tf_constant("axis", {}, "int_val: 0") +
                           tf_constant("none", {0}, "") +
                           tf_node("halves", "Split", "'axis', 'x'", attr("num_split", "i: 2")) +
                           tf_node("y", "ConcatV2", "'halves:1', 'none', 'halves', 'axis'"));
  const sim::NamedTensors x{{"x:0", float_tensor({4}, {1, 2, 3, 4})}};
  CHECK(file.fetch("y:0", x) == Numbers{3, 4, 1, 2});
  CHECK(file.fetch("halves:1", x) == Numbers{3, 4});
  CHECK_THAT(file.refusal({"--fetch", "halves:2"}), Contains("output 2"));
}

TEST_CASE("TensorFlow: a random initialiser keeps its range") {
  const ModelFile file(
      "graph.pbtxt",
      declared("w", "VariableV2", {500}) + tf_constant("shape", {1}, "int_val: 500") +
          tf_constant("low", {}, "float_val: 3") + tf_constant("high", {}, "float_val: 5") +
          tf_node("draw", "RandomUniform", "'shape'") + tf_node("span", "Sub", "'high', 'low'") +
          tf_node("scaled", "Mul", "'draw', 'span'") + tf_node("first", "Add", "'scaled', 'low'") +
          tf_node("w/Assign", "Assign", "'w', 'first'"));
  const auto [low, high] = std::ranges::minmax(file.fetch("w"));
  CHECK((low >= 3 && low < 3.1 && high > 4.9 && high <= 5));
}

TEST_CASE("TensorFlow: dropout from uniform draws, and a transposed convolution") {
  const ModelFile draws("graph.pbtxt",
                        tf_constant("shape", {1}, "int_val: 4000") +
                            tf_node("u", "RandomUniform", "'shape'", attr("dtype", "type: DT_FLOAT")));
  const Numbers u = draws.fetch("u");
  CHECK((std::ranges::min(u) >= 0 && std::ranges::max(u) < 1));
  CHECK(std::abs(std::ranges::count_if(u, [](double draw) { return draw < 0.25; }) - 1000) < 100);

  const ModelFile file(
      "graph.pbtxt", declared("x", "Placeholder", {1, 1, 2, 1}) +
                         tf_constant("w", {1, 3, 1, 1}, "float_val: [1, 10, 100]") +
                         tf_constant("shape", {4}, "int_val: [1, 1, 4, 1]") +
                         tf_node("y", "Conv2DBackpropInput", "'shape', 'w', 'x'",
                                 attr("padding", "s: 'SAME'") + attr("strides", "list { i: [1, 1, 2, 1] }")));
  CHECK(file.fetch("y", {{"x", float_tensor({1, 1, 2, 1}, {1, 2})}}) == Numbers{1, 10, 102, 20});
}

TEST_CASE("TensorFlow: gradient ops and updates are refused only where they are needed") {
  const ModelFile file("graph.pbtxt", squares_graph() + tf_node("dx", "ReluGrad", "'y', 'y'") +
                                          tf_node("bump", "AssignAddVariableOp", "'w', 'first'") +
                                          tf_node("after", "Identity", "'y', '^bump'"));
  CHECK_THAT(file.refusal({"--fetch", "dx"}), Contains("ReluGrad (1)") && Contains("forward graph"));
  CHECK_THAT(file.refusal({"--fetch", "after"}), Contains("AssignAddVariableOp (1)"));
  CHECK(file.fetch("loss", {{"x", float_tensor({1, 2}, {3, 1})}}) == Numbers{13});
  CHECK_THAT(file.refusal({"--fetch", "y"}), Contains("input 'x'") && Contains("--shape"));
}

TEST_CASE("TensorFlow: trained weights are frozen into an exported graph") {
  const ModelFile file("graph.pbtxt", squares_graph());
  const sim::NamedTensors x{{"x", float_tensor({1, 2}, {1, 1})}};
  REQUIRE(file.command("train", {"--loss", "loss", "--data", file.binding("x", x.at("x")), "--batch", "1",
                                 "--steps", "2", "--learning-rate", "0.25"})
              .status == 0);
  REQUIRE(file.command("export", {"--weights", file.folder.path("train")}).status == 0);
  const std::string frozen = file.folder.read("export/frozen.pb");
  CHECK_THAT(frozen, !Contains("VarHandleOp") && !Contains("ReadVariableOp") && !Contains("Assign"));
  // Each step takes 0.25 x 2w off w.
  CHECK(ModelFile("frozen.pb", frozen).fetch("y", x) == Numbers{0.25, 0.5});
  CHECK_THAT(ModelFile("cut.pb", frozen.substr(0, frozen.size() - 3)).refusal(), Contains("truncated"));
}

TEST_CASE("TensorFlow: in a folder, export replaces only an earlier export") {
  const ModelFile file("graph.pbtxt", squares_graph());
  file.folder.write("export/frozen.pb", "mine");
  CHECK_THAT(file.command("export").err, Contains("not written by tilesim"));
  CHECK(file.folder.read("export/frozen.pb") == "mine");
  const std::string out = file.folder.path("both");
  for (int turn = 0; turn < 2; ++turn) {
    CHECK(cli({"export", file.path, "--out", out}).status == 0);
    CHECK(cli({"run", file.path, "--shape", "x=1x2", "--out", out}).status == 0);
  }
  CHECK(file.folder.read("both/frozen.pb").starts_with('\n'));
}

TEST_CASE("TensorFlow: a text file in UTF-16 is refused as that") {
  CHECK_THAT(ModelFile("graph.pbtxt", {"\xFF\xFEn\0", 4}).refusal(), Contains("save it as UTF-8"));
  CHECK_THAT(ModelFile("model.json", {"\xFF\xFE{\0", 4}).refusal(), Contains("save it as UTF-8"));
}

TEST_CASE("TensorFlow: foreign and broken files are refused") {
  CHECK_THAT(ModelFile("graph.pb", "").refusal(), Contains("not a GraphDef"));
  CHECK_THAT(ModelFile("graph.pb", squares_graph()).refusal(), Contains(".pbtxt"));
  CHECK_THAT(ModelFile("graph.pbtxt", "node {\n name: 'a'\n op 3").refusal(), Contains("line 3"));
  CHECK_THAT(ModelFile("events.out.tfevents.1.host", std::string(40, 'x')).refusal(), Contains("checksum"));
  CHECK_THAT(ModelFile("graph.pbtxt", tf_node("a", "Neg", "'b'") + tf_node("b", "Neg", "'a'"))
                 .refusal({"--fetch", "a"}),
             Contains("cycle"));
  std::string nested;
  for (int depth = 0; depth < 100'000; ++depth) nested += "a { ";
  CHECK_THAT(ModelFile("graph.pbtxt", nested).refusal(), Contains("not a GraphDef"));
}

std::string sequential(const std::string& shape, const std::string& layers) {
  return R"({"class_name": "Sequential", "config": {"name": "s", "layers": [{"class_name": "InputLayer", "config": {"name": "x", "batch_shape": )" +
         shape + "}}, " + layers + "]}}";
}

TEST_CASE("Keras: a Sequential model, with its initialisers and frozen layers") {
  const ModelFile file("model.json", sequential("[null, 2]", R"(
      {"class_name": "Dense", "config": {"name": "a", "units": 3, "trainable": false, "kernel_regularizer": null,
       "kernel_initializer": {"class_name": "Constant", "config": {"value": 2}}, "bias_initializer": {"class_name": "Ones", "config": {}}}})"));
  CHECK(file.fetch("a", {{"x", float_tensor({1, 2}, {1, 2})}}) == Numbers{7, 7, 7});
  CHECK_FALSE(sim::load_job({.model = file.path, .shapes = {{"x", {1, 2}}}})
                  .model.graph.get("a/kernel")
                  .info()
                  .trainable);
  CHECK_THAT(file.refusal(), Contains("'batch'") && Contains("--shape x="));
}

TEST_CASE("Keras: a Functional model of Keras 2, with a model as a layer") {
  const ModelFile file(
      "model.json",
      R"({"class_name": "Functional", "keras_version": "2.13.1", "config": {"name": "m", "layers": [
      {"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [null, 2], "name": "x"}, "inbound_nodes": []},
      {"class_name": "Sequential", "name": "inner", "inbound_nodes": [[["x", 0, 0, {}]]],
       "config": {"name": "inner", "layers": [{"class_name": "LeakyReLU", "config": {"name": "leak", "alpha": 0.5}}]}},
      {"class_name": "Subtract", "name": "y", "config": {"name": "y"}, "inbound_nodes": [[["inner", 1, 0, {}], ["x", 0, 0, {}]]]}],
      "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}})");
  CHECK(file.fetch("y", {{"x", float_tensor({1, 2}, {-4, 2})}}) == Numbers{2, 0});
}

TEST_CASE("Keras: causal and transposed convolutions") {
  const auto run = [](const std::string& layer) {
    return ModelFile("model.json", sequential("[1, 3, 1]", layer))
        .fetch("y",
               {{"x", float_tensor({1, 3, 1}, {1, 2, 3})}, {"y/kernel", float_tensor({2, 1, 1}, {1, 10})}});
  };
  CHECK(
      run(R"({"class_name": "Conv1D", "config": {"name": "y", "filters": 1, "kernel_size": [2], "padding": "causal"}})") ==
      Numbers{10, 21, 32});
  CHECK(
      run(R"({"class_name": "Conv1DTranspose", "config": {"name": "y", "filters": 1, "kernel_size": [2], "strides": [2], "padding": "valid"}})") ==
      Numbers{1, 10, 2, 20, 3, 30});
}

TEST_CASE("Keras: what is not implemented is refused") {
  const auto refusal = [](const std::string& layers) {
    return ModelFile("model.json", sequential("[1, 4]", layers)).refusal();
  };
  CHECK_THAT(
      refusal(
          R"({"class_name": "Embedding", "config": {"name": "e", "input_dim": 5, "output_dim": 2, "lora_rank": 2}})"),
      Contains("'e'") && Contains("lora_rank"));
  CHECK_THAT(
      refusal(
          R"({"class_name": "Lambda", "config": {"name": "a"}}, {"class_name": "Lambda", "config": {"name": "b"}})"),
      Contains("Lambda (2)"));
  CHECK_THAT(ModelFile("model.json", R"({"format": 1})").refusal(), Contains("to_json()"));
  CHECK_THAT(ModelFile("model.json", std::string(100'000, '[')).refusal(), Contains("nested deeper"));
}

TEST_CASE("The list of supported ops in the docs is the code's") {
  CHECK(read_file(TILESIM_SOURCE_DIR "/docs/supported-ops.md", kMiB) == frontends::supported_ops_page());
}

}  // namespace
}  // namespace tilesim::testing
