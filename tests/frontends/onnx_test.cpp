#include <catch2/catch.hpp>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "tests/support/imported.hpp"
#include "tests/support/onnx_writer.hpp"

namespace tilesim::testing::onnx {
namespace {

using Catch::Contains;
using memory::DType;
using Doubles = std::vector<double>;

ModelFile onnx_file(const std::string& graph, int opset = 17) {
  return {"model.onnx", model(graph + output("y"), opset)};
}

Names dimensions_of(const Dims& shape) {
  Names names;
  for (const Index extent : shape) names.push_back(std::to_string(extent));
  return names;
}

memory::HostTensor drawn(const Dims& shape) {
  Random random(shape.product());
  return random_tensor(random, {DType::Float32, shape});
}

std::string stored(const std::string& name, const memory::HostTensor& value) {
  return floats(name, {value.shape.begin(), value.shape.end()}, value.floats());
}

Doubles normalized_rows(Doubles x, Index width, const Doubles& gamma, const Doubles& beta) {
  for (auto row = x.begin(); row != x.end(); row += width) {
    const double mean = std::accumulate(row, row + width, 0.0) / static_cast<double>(width);
    double variance = 0;
    for (Index at = 0; at < width; ++at) variance += std::pow(row[at] - mean, 2) / static_cast<double>(width);
    for (Index at = 0; at < width; ++at)
      row[at] = (row[at] - mean) / std::sqrt(variance + 1e-5) * gamma[at] + beta[at];
  }
  return x;
}

TEST_CASE("ONNX: an open dimension is asked for by name, and one size serves all inputs") {
  const ModelFile file =
      onnx_file(input("a", {"batch", "3"}) + input("b", {"batch", "3"}) + node("Add", {"a", "b"}, {"y"}));
  CHECK_THAT(file.refusal(), Contains("input 'a'") && Contains("'batch'") && Contains("--shape a=1x3"));
  CHECK_THAT(file.command("run", {"--shape", "a=5x3"}).out, Contains("\"flops\": 15,"));
  CHECK_THAT(file.refusal({"--shape", "a=5x4"}), Contains("[5, 4]"));
  CHECK_THAT(file.command("run", {"--set", "model.batch=7"}).out, Contains("\"flops\": 21,"));
  CHECK_THAT(file.refusal({"--set", "model.batch=7", "--shape", "a=5x3"}), Contains("already fixed"));
  const testing::CliResult inspected = file.command("inspect");
  CHECK_THAT(inspected.out, Contains("\"flops\": 3,"));
  CHECK_THAT(inspected.err, Contains("taken as 1"));
}

TEST_CASE("ONNX: a named dimension is a parameter") {
  const ModelFile file = onnx_file(input("x", {"2", "past"}) + node("Relu", {"x"}, {"y"}));
  CHECK_THAT(file.command("run", {"--set", "model.past=7"}).out, Contains("\"flops\": 14,"));
  CHECK_THAT(file.refusal({"--set", "model.pest=7"}), Contains("named dimensions (past)"));
}

TEST_CASE("ONNX: inspect lists types, attributes and conditions that are not supported") {
  constexpr int kString = 8;
  constexpr int kBool = 9;
  const auto branch = [](const std::string& name) {
    return field(5, field(1, name) + field(6, output("x")));
  };
  const ModelFile file("model.onnx",
                       model(input("x", {"2"}) + input("s", {"2"}, kString) + input("c", {}, kBool) +
                             node("Identity", {"s"}, {"t"}) + node("Relu", {"x"}, {"r"}, integer("mode", 1)) +
                             node("If", {"c"}, {"y"}, branch("then_branch") + branch("else_branch")) +
                             output("t") + output("r") + output("y")));
  const CliResult result = file.command("inspect");
  CHECK(result.status == 0);
  CHECK_THAT(result.out, Contains("\"type string\"") && Contains("\"Relu\"") && Contains("\"If\""));
  CHECK_THAT(file.refusal({"--fetch", "y"}), Contains("If (1)") && Contains("--const"));
}

TEST_CASE("ONNX: a function that calls itself is refused") {
  const std::string call = node("Again", {"x"}, {"y"}, domain("local"));
  // A graph's nodes are its field 1, and a function's its field 7.
  const std::string function = field(1, "Again") + field(4, "x") + field(5, "y") + field(10, "local") +
                               char{7 << 3 | 2} + call.substr(1);
  CHECK_THAT(
      ModelFile("model.onnx", model(input("x", {"2"}) + call + output("y")) + field(25, function)).refusal(),
      Contains("64 levels"));
}

TEST_CASE("ONNX: integer sums are exact beyond what a float holds") {
  constexpr int kUInt8 = 2;
  const ModelFile file = onnx_file(input("a", {"1", "3001"}, kUInt8) + input("b", {"3001", "1"}, kUInt8) +
                                   node("MatMulInteger", {"a", "b"}, {"y"}));
  CHECK(file.fetch("y", {{"a", float_tensor({1, 3001}, std::vector<float>(3001, 255))},
                         {"b", float_tensor({3001, 1}, std::vector<float>(3001, 253))}}) ==
        Doubles{3001.0 * 255 * 253});
}

TEST_CASE("ONNX: a dimension of size zero") {
  const ModelFile file = onnx_file(input("x", {"0", "3"}) + stored("w", drawn({3, 2})) +
                                   node("MatMul", {"x", "w"}, {"p"}) + node("ReduceSum", {"p"}, {"y"}));
  CHECK(file.fetch("y") == Doubles{0});
  CHECK(file.run({}, {.fetches = {"p"}}).tensors.values.at("p").shape == Dims{0, 2});
}

TEST_CASE("ONNX: a weight that a node makes counts as parameters, and shapes do not") {
  const std::string half = field(
      5, field(1, "value") + field(5, field(1, 1) + field(2, 1) + field(9, std::string("\0\0\0\x3f", 4))));
  const ModelFile file =
      onnx_file(input("x", {"1", "4"}) + int64s("shape", {2}, {4, 2}) +
                node("ConstantOfShape", {"shape"}, {"w"}, half) + node("MatMul", {"x", "w"}, {"y"}));
  CHECK(file.fetch("y", {{"x", float_tensor({1, 4}, {1, 2, 3, 4})}}) == Doubles{5, 5});
  CHECK_THAT(file.command("inspect").out, Contains("\"parameters\": 8,"));
}

TEST_CASE("ONNX: a convolution keeps height and width apart, and its kernel's gradient keeps the layout") {
  const memory::HostTensor x = drawn({1, 2, 7, 10});
  const memory::HostTensor w = drawn({3, 2, 2, 3});
  const ModelFile file = onnx_file(
      input("x", dimensions_of(x.shape)) + stored("w", w) +
      node("Conv", {"x", "w"}, {"y"}, integers("strides", {1, 2}) + integers("pads", {1, 0, 0, 2})) +
      node("ReduceSum", {"y"}, {"loss"}, integer("keepdims", 0)));
  const Dims shape{3, 7, 5};
  Doubles y(shape.product());
  Doubles dw(w.elements());
  const Doubles pixels = x.doubles();
  const Doubles taps = w.doubles();
  Dims at = Dims::filled(6, 0);  // Filter, row, column, channel, and the tap's row and column.
  do {
    const Index row = at[1] + at[4] - 1;
    const Index column = at[2] * 2 + at[5];
    if (row < 0 || column >= 10) continue;
    const Index tap = ((at[0] * 2 + at[3]) * 2 + at[4]) * 3 + at[5];
    y[(at[0] * 7 + at[1]) * 5 + at[2]] += pixels[(at[3] * 7 + row) * 10 + column] * taps[tap];
    dw[tap] += pixels[(at[3] * 7 + row) * 10 + column];
  } while (advance(at, shape.joined({2, 2, 3})));
  const sim::StepResult result = file.run({{"x", x}}, {{"y"}, "loss", {"w"}}).tensors;
  CHECK(result.values.at("y").shape == shape.inserted(0, 1));
  CHECK(largest_error(result.values.at("y"), y) < 1e-5);
  CHECK(result.gradients.at("w").shape == w.shape);
  CHECK(largest_error(result.gradients.at("w"), dw) < 1e-5);
}

TEST_CASE("ONNX: Gemm with each operand transposed") {
  const int trans_a = GENERATE(0, 1);
  const int trans_b = GENERATE(0, 1);
  const memory::HostTensor a = drawn(trans_a == 1 ? Dims{5, 2} : Dims{2, 5});
  const memory::HostTensor b = drawn(trans_b == 1 ? Dims{3, 5} : Dims{5, 3});
  const ModelFile file =
      onnx_file(input("a", dimensions_of(a.shape)) + stored("b", b) +
                node("Gemm", {"a", "b"}, {"y"},
                     integer("transA", trans_a) + integer("transB", trans_b) + number("alpha", 2)));
  Doubles y(6);
  Dims at{0, 0, 0};
  do {
    const Index m = at[0], n = at[1], k = at[2];
    y[m * 3 + n] += 2 * a.doubles()[trans_a == 1 ? k * 2 + m : m * 5 + k] *
                    b.doubles()[trans_b == 1 ? n * 5 + k : k * 3 + n];
  } while (advance(at, {2, 3, 5}));
  CHECK(file.fetch("y", {{"a", a}}) == y);
}

TEST_CASE("ONNX: layer norm at ranks 2 to 4, as one op and written out") {
  const Dims shape = GENERATE(Dims{3, 8}, Dims{2, 3, 8}, Dims{2, 1, 3, 8});
  const memory::HostTensor x = drawn(shape);
  const memory::HostTensor gamma = drawn({8});
  const memory::HostTensor beta = float_tensor({8}, {1, 2, 3, 4, 5, 6, 7, 8});
  const std::string sources =
      input("x", dimensions_of(shape)) + stored("gamma", gamma) + stored("beta", beta);
  const ModelFile fused = onnx_file(sources + node("LayerNormalization", {"x", "gamma", "beta"}, {"y"}));
  const ModelFile written = onnx_file(
      sources + floats("two", {}, {2}) + floats("epsilon", {}, {1e-5F}) +
      node("ReduceMean", {"x"}, {"mean"}, integers("axes", {-1})) + node("Sub", {"x", "mean"}, {"d"}) +
      node("Pow", {"d", "two"}, {"s"}) + node("ReduceMean", {"s"}, {"v"}, integers("axes", {-1})) +
      node("Add", {"v", "epsilon"}, {"e"}) + node("Sqrt", {"e"}, {"r"}) + node("Div", {"d", "r"}, {"n"}) +
      node("Mul", {"n", "gamma"}, {"g"}) + node("Add", {"g", "beta"}, {"y"}));
  const Doubles want = normalized_rows(x.doubles(), 8, gamma.doubles(), beta.doubles());
  const sim::JobResult one = fused.run({{"x", x}}, {{"y"}});
  const sim::JobResult many = written.run({{"x", x}}, {{"y"}});
  CHECK(largest_error(one.tensors.values.at("y"), want) < 1e-4);
  CHECK(largest_error(many.tensors.values.at("y"), want) < 1e-4);
  CHECK(many.report.cycles.total() == one.report.cycles.total());
  CHECK(written.run({{"x", x}}, {{"y"}}, {{"plan.implementation", "generic"}}).report.cycles.total() >
        one.report.cycles.total());
}

TEST_CASE("ONNX: GeLU is recognised only with its own constants") {
  const auto written = [](float divisor) {
    return onnx_file(input("x", {"64"}) + floats("root", {}, {divisor}) + floats("one", {}, {1}) +
                     floats("half", {}, {0.5}) + node("Div", {"x", "root"}, {"d"}) +
                     node("Erf", {"d"}, {"e"}) + node("Add", {"e", "one"}, {"g"}) +
                     node("Mul", {"x", "g"}, {"m"}) + node("Mul", {"m", "half"}, {"y"}));
  };
  const memory::HostTensor x = drawn({64});
  const Cycles fused =
      onnx_file(input("x", {"64"}) + node("Gelu", {"x"}, {"y"}), 20).run({}, {}).report.cycles.total();
  for (const float divisor : {std::sqrt(2.0F), 1.41F}) {
    Doubles want = x.doubles();
    for (double& value : want) value *= (1 + std::erf(value / divisor)) / 2;
    const sim::JobResult result = written(divisor).run({{"x", x}}, {{"y"}});
    CHECK(largest_error(result.tensors.values.at("y"), want) < 1e-5);
    CHECK((result.report.cycles.total() == fused) == (divisor != 1.41F));
  }
}

TEST_CASE("ONNX: errors name the node and the shapes") {
  CHECK_THAT(onnx_file(input("x", {"2", "8"}) + stored("g", drawn({5})) +
                       node("LayerNormalization", {"x", "g"}, {"y"}))
                 .refusal(),
             Contains("y_node") && Contains("[2, 8]") && Contains("[5]"));
}

TEST_CASE("ONNX: batch norm runs on every preset") {
  const std::string preset =
      GENERATE("ipu-mk1", "ipu-mk2", "ipu-bow", "hexagon-v73", "hexagon-v75", "tpu-v4", "tpu-v5e");
  const int training = GENERATE(0, 1);
  const ModelFile file = onnx_file(
      input("x", {"2", "3", "9", "5"}) + floats("v", {3}, {1, 2, 3}) +
      node("BatchNormalization", {"x", "v", "v", "v", "v"}, {"y"}, integer("training_mode", training)));
  CHECK(sim::run_job(sim::load_job({.model = file.path, .arch = preset})).report.cycles.total() > 0);
}

TEST_CASE("ONNX: unsupported ops are listed at once, and only if they are needed") {
  const ModelFile file =
      onnx_file(input("x", {"2", "2"}) + node("Relu", {"x"}, {"r"}) + node("Det", {"r"}, {"a"}) +
                node("Det", {"a"}, {"b"}) + node("Warp", {"b"}, {"y"}, domain("Acme")));
  CHECK_THAT(file.refusal(), Contains("Acme::Warp (1), Det (2)"));
  CHECK(file.command("run", {"--fetch", "r"}).status == 0);
  const CliResult inspection = file.command("inspect");
  CHECK(inspection.status == 0);
  CHECK_THAT(inspection.out, Contains("\"Det\"") && Contains("\"Acme::Warp\""));
}

TEST_CASE("ONNX: no attribute, input or output is ignored") {
  const std::string x = input("x", {"1", "1", "4", "4"});
  CHECK_THAT(onnx_file(x + node("Relu", {"x"}, {"y"}, number("leak", 0.5))).refusal(), Contains("'leak'"));
  CHECK_THAT(onnx_file(x + node("DepthToSpace", {"x"}, {"y"}, integer("blocksize", 1) + text("mode", "RCD")))
                 .refusal(),
             Contains("'RCD'"));
  CHECK_THAT(onnx_file(x + node("Softmax", {"x", "x"}, {"y"})).refusal(), Contains("input 1"));
  CHECK_THAT(onnx_file(x + node("MaxPool", {"x"}, {"p", "y"}, integers("kernel_shape", {2, 2}))).refusal(),
             Contains("output 1"));
  CHECK_THAT(onnx_file(x + node("Relu", {"x"}, {"y"}), 26).refusal(), Contains("opset is 26"));
}

TEST_CASE("ONNX: shapes fold, unless they depend on what is fed") {
  const ModelFile file = onnx_file(
      input("x", {"2", "6"}) + input("by", {"2"}, 7) + node("Shape", {"x"}, {"s"}) +
      node("Div", {"s", "by"}, {"q"}) + int64s("rest", {1}, {-1}) +
      node("Concat", {"q", "rest"}, {"to"}, integer("axis", 0)) + node("Reshape", {"x", "to"}, {"y"}));
  const std::string by =
      file.binding("by", memory::HostTensor::from_doubles(DType::Int32, {2}, Doubles{2, 2}));
  CHECK_THAT(file.refusal({"--feed", by}), Contains("y_node") && Contains("--const by="));
  compiler::Model folded =
      sim::load_job({.model = file.path, .constant_files = {{"by", by.substr(3)}}}).model;
  CHECK(folded.graph.get("y").shape() == Dims{1, 3, 4});
  CHECK(folded.graph.nodes().size() == 1);
}

TEST_CASE("ONNX: an integer beyond int32 may only end a slice") {
  const std::string sources = input("x", {"3"}) + int64s("far", {}, {INT64_MAX}) + int64s("one", {1}, {1}) +
                              int64s("zero", {1}, {0}) + node("Unsqueeze", {"far", "zero"}, {"end"});
  CHECK(onnx_file(sources + node("Slice", {"x", "one", "end"}, {"y"}))
            .fetch("y", {{"x", float_tensor({3}, {1, 2, 3})}}) == Doubles{2, 3});
  CHECK_THAT(onnx_file(sources + node("Sub", {"end", "one"}, {"y"})).refusal(),
             Contains("9223372036854775807"));
}

TEST_CASE("ONNX: plan.dtype changes the model's floats, and not the arithmetic on its shapes") {
  const ModelFile file =
      onnx_file(input("x", {"2049"}) + node("Shape", {"x"}, {"s"}) +
                node("Cast", {"s"}, {"f"}, integer("to", 1)) + node("Cast", {"f"}, {"to"}, integer("to", 7)) +
                node("Reshape", {"x", "to"}, {"r"}) + node("Relu", {"r"}, {"y"}));
  CHECK(sim::load_job({.model = file.path, .settings = {{"plan.dtype", "float16"}}})
            .model.graph.get("y")
            .type() == memory::TensorType{DType::Float16, {2049}});
  CHECK(file.command("run", {"--set", "plan.dtype=int8"}).status == 0);
}

TEST_CASE("ONNX: external data") {
  const auto with_data = [](const std::string& location) {
    return model(input("x", {"2"}) + external("w", {2}, location, 4) + node("Mul", {"x", "w"}, {"y"}) +
                 output("y"));
  };
  const ModelFile file("inner/model.onnx", with_data("w.bin"));
  CHECK(file.command("run").status == 0);
  CHECK_THAT(file.refusal({"--values"}), Contains("'w.bin' is missing"));
  const std::string data("....\0\0\0\x3f\0\0\0\x40", 12);
  file.folder.write("inner/w.bin", data);
  CHECK(file.fetch("y", {{"x", float_tensor({2}, {4, 4})}}) == Doubles{2, 8});
  file.folder.write("inner/w.bin", data.substr(0, 11));
  CHECK_THAT(file.refusal({"--values"}), Contains("truncated"));

  const std::string outside = file.folder.write("outside.bin", data);
  std::filesystem::create_symlink(outside, file.folder.path("inner/link.bin"));
  for (const std::string& location : Names{"../outside.bin", outside, "link.bin"}) {
    file.folder.write("inner/model.onnx", with_data(location));
    CHECK_THAT(file.refusal(), Contains("within the model's folder"));
  }
}

TEST_CASE("ONNX: broken files are refused") {
  const std::string x = input("x", {"2"});
  const std::string whole =
      model(x + floats("w", {2}, {1, 2}) + node("Mul", {"x", "w"}, {"y"}) + output("y"));
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK_THAT(ModelFile("cut.onnx", whole.substr(0, size)).refusal(), Contains("cut.onnx"));
  CHECK_THAT(ModelFile("text.onnx", "format: 1\n").refusal(), Contains("not an ONNX model"));
  CHECK_THAT(onnx_file(x + node("Add", {"x", "a"}, {"y"}) + node("Relu", {"y"}, {"a"})).refusal(),
             Contains("cycle"));
  CHECK_THAT(onnx_file(x + node("Add", {"x", "gone"}, {"y"})).refusal(), Contains("'gone'"));
  CHECK_THAT(onnx_file(x + floats("w", {-2}, {1, 2}) + node("Mul", {"x", "w"}, {"y"})).refusal(),
             Contains("negative"));
  CHECK_THAT(onnx_file(x + floats("w", {1LL << 40}, {1}) + node("Mul", {"x", "w"}, {"y"})).refusal(),
             Contains("holds 4 bytes"));
  CHECK_THAT(onnx_file(input("x", {"4294967296", "4294967296"}) + node("Relu", {"x"}, {"y"})).refusal(),
             Contains("overflows"));
}

TEST_CASE("ONNX: a long chain needs no deep stack") {
  constexpr int kLength = 50'000;
  std::string graph = input("0", {"2"});
  for (int at = 1; at <= kLength; ++at)
    graph += node("Identity", {std::to_string(at - 1)}, {std::to_string(at)});
  graph += node("Neg", {std::to_string(kLength)}, {"y"});
  CHECK(onnx_file(graph).fetch("y", {{"0", float_tensor({2}, {1, 2})}}) == Doubles{-1, -2});
}

TEST_CASE("ONNX: Einsum, nearest resizing and reflecting pads") {
  const sim::NamedTensors x{{"x", float_tensor({1, 1, 2, 2}, {1, 2, 3, 4})}};
  const std::string source = input("x", {"1", "1", "2", "2"});
  CHECK(onnx_file(source + node("Einsum", {"x", "x"}, {"y"}, text("equation", "...ik,...kj->...ji")))
            .fetch("y", x) == Doubles{7, 15, 10, 22});
  CHECK(onnx_file(source + floats("s", {4}, {1, 1, 1, 2}) + node("Resize", {"x", "", "s"}, {"y"}))
            .fetch("y", x) == Doubles{1, 1, 2, 2, 3, 3, 4, 4});
  CHECK(onnx_file(source + int64s("p", {8}, {0, 0, 0, 1, 0, 0, -1, 1}) +
                  node("Pad", {"x", "p"}, {"y"}, text("mode", "reflect")))
            .fetch("y", x) == Doubles{2, 1, 2, 1});
}

}  // namespace
}  // namespace tilesim::testing::onnx
