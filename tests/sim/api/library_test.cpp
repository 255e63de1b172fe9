#include <catch2/catch.hpp>

#include "sim/api/tilesim.hpp"
#include "tests/support/cli.hpp"

namespace {

using Catch::Contains;
using tilesim::Array;
using tilesim::Computation;
using tilesim::Op;
using Elements = std::vector<double>;

tilesim::Transformer small_chip(bool values = true) {
  return tilesim::Transformer({.settings = {{"arch.tiles.count", "4"}}, .values = values});
}

/// cost = sum((x w)^2), from w = [1, 2].
struct Squares {
  tilesim::Graph graph;
  Op x = graph.placeholder("x", {2});
  Op w = graph.variable("w", {{2}, {1, 2}});
  Op y = x * w;
  Op cost = graph.op("Sum", {y * y, graph.constant({{}, {0}}, tilesim::Type::Int32)}, {{"keep_dims", false}},
                     "cost");
  Array ones{{2}, {1, 1}};
};

TEST_CASE_METHOD(Squares, "Library: computations share their variables") {
  tilesim::Transformer transformer = small_chip();
  const Computation train = transformer.computation({cost, tilesim::SgdOptimizer(0.25).minimize(cost)}, x);
  const Computation predict = transformer.computation(y, x);
  const Computation init = transformer.computation(graph.initializer());
  transformer.initialize();

  // Each step takes 0.25 x 2w off w.
  CHECK(train(ones).values[0].values == Elements{5});
  CHECK(predict(ones).values[0].values == Elements{0.5, 1});
  CHECK(train(ones).values[0].values == Elements{1.25});
  CHECK(train(ones).report.cycles() > predict(ones).report.cycles());
  CHECK(predict(ones).values[0].values == Elements{0.125, 0.25});

  const tilesim::testing::TempFolder folder;
  transformer.save_weights(folder.path());
  CHECK(tilesim::read_array(folder.path("weight-w.npy")).values == Elements{0.125, 0.25});

  init();
  CHECK(predict(ones).values[0].values == Elements{1, 2});
  CHECK(train(ones).values[0].values == Elements{5});
}

TEST_CASE_METHOD(Squares, "Library: misuse is an error") {
  tilesim::Transformer transformer = small_chip();
  const Computation predict = transformer.computation(y, x);
  CHECK_THROWS_WITH(predict(ones), Contains("initialize()"));
  CHECK_THROWS_WITH(transformer.computation(y, w), Contains("no placeholder"));
  transformer.initialize();
  CHECK_THROWS_WITH(transformer.computation(y, x), Contains("after initialize()"));
  CHECK_THROWS_WITH(predict(), Contains("1 parameters"));
  CHECK_THROWS_WITH(predict(Array{{3}, {1, 2, 3}}), Contains("[3]"));
  CHECK_THROWS_WITH(predict(Array{{2}, {1}}), Contains("needs 2 values"));
  CHECK_THROWS_WITH(graph.op("Matmull", {x, x}), Contains("MatMul"));
  CHECK_THROWS_WITH(x + tilesim::Graph().placeholder("other", {2}), Contains("no tensor of this graph"));

  tilesim::Transformer forgetful = small_chip();
  forgetful.computation(y);
  CHECK_THROWS_WITH(forgetful.initialize(), Contains("placeholder 'x'"));
}

TEST_CASE_METHOD(Squares, "Library: without values, a call gives the same cycles") {
  const auto cycles = [&](bool values) {
    tilesim::Transformer transformer = small_chip(values);
    const Computation predict = transformer.computation(cost, x);
    transformer.initialize();
    return (values ? predict(ones) : predict()).report.cycles();
  };
  CHECK(cycles(false) == cycles(true));
}

TEST_CASE("Library: an importer gives handles and lists what it lacks") {
  tilesim::Importer importer;
  importer.import_protobuf(TILESIM_SOURCE_DIR "/examples/library/mnist.pbtxt");
  CHECK(importer.unimplemented_ops().empty());
  const std::vector<Op> ops = importer.get_op_handle({"x", "y"});
  CHECK_THROWS_WITH(ops[1].shape(), Contains("open dimension"));
  ops[0].fix_shape({7, 784});
  CHECK(ops[1].shape() == tilesim::Shape{7, 10});
  CHECK_THROWS_WITH(importer.get_op_handle("cots"), Contains("'cost'"));

  // One node, named "a", of the op "Qr".
  importer.import_graph_def("\x0a\x07\x0a\x01\x61\x12\x02Qr");
  CHECK(importer.unimplemented_ops() == std::vector<std::string>{"Qr"});
}

}  // namespace
