#include "tests/support/trial.hpp"

#include <catch2/catch.hpp>
#include <cmath>

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {

using graph::Tensor;

Array Array::of(const Dims& shape, const std::function<double(const Dims&)>& element) {
  Array result{shape, {}};
  result.for_each([&](const Dims& index) { result.values.push_back(element(index)); });
  return result;
}

Index Array::position(const Dims& index) const {
  Index position = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    position = position * shape[axis] + index[index.size() - shape.size() + axis] % shape[axis];
  }
  return position;
}

void Array::for_each(const std::function<void(const Dims&)>& visit) const {
  Dims index = Dims::filled(shape.size(), 0);
  do {
    visit(index);
  } while (advance(index, shape));
}

Trial::Trial(int seed) : seed_(seed), random_(seed) {
  graph().begin_layer({"trial", "trial"});
  if (seed % 2 == 1) model_.plan.implementation = graph::Implementation::Generic;
}

Index Trial::pick(Index low, Index high) { return testing::pick(random_, low, high); }

Dims Trial::shape(Index rank, Index most_elements) {
  Dims shape;
  for (Index left = rank; left > 0; --left) {
    const Index room = most_elements / shape.product();
    const auto fair = static_cast<Index>(std::pow(room, 1.0 / static_cast<double>(left)));
    shape = shape.inserted(pick(0, shape.size()), pick(1, std::min(room, 2 * fair)));
  }
  return shape;
}

Dims Trial::narrowed(const Dims& shape) {
  Dims narrow = shape.sub(static_cast<int>(pick(0, shape.size() / 2)), shape.size());
  for (Index& extent : narrow) extent = pick(0, 1) == 0 ? 1 : extent;
  return narrow;
}

Dims Trial::axes(int rank) {
  Dims axes = Dims::iota(rank);
  for (Index dropped = pick(0, rank - 1); dropped > 0; --dropped)
    axes = axes.erased(pick(0, axes.size() - 1));
  return axes;
}

Tensor Trial::feed(const Array& value, memory::DType dtype) {
  const std::string name = "input" + std::to_string(feeds_.size());
  feeds_[name] = memory::HostTensor::from_doubles(dtype, value.shape, value.values);
  return graph().input(name, {dtype, value.shape});
}

std::pair<Tensor, Array> Trial::input(const Dims& shape) {
  const Array value =
      Array::of(shape, [&](const Dims&) { return static_cast<double>(pick(-2048, 2048)) / 1024; });
  const auto placed = [](Tensor x) { return kernels::map("copy", {x}, kernels::Expr::operand(0)); };
  const Tensor x = feed(value);
  Dims order;
  for (int axis = 0; axis < shape.size(); ++axis) order = order.inserted(pick(0, axis), axis);
  switch (pick(0, 4)) {
    case 0: return {x, value};
    case 1: return {placed(x), value};
    case 2: return {kernels::reshape(placed(kernels::reshape(x, {-1})), shape), value};
    case 3:
      return {kernels::transpose(placed(kernels::transpose(x, order)), inverse_permutation(order)), value};
    default: break;
  }
  if (shape.empty() || shape[order[0]] == 1) return {x, value};
  const Index axis = order[0];
  const Index cut = pick(1, shape[axis] - 1);
  return {
      kernels::concat(
          {placed(kernels::slice(x, axis, 0, cut)), kernels::slice(x, axis, cut, shape[axis] - cut)}, axis),
      value};
}

void Trial::expect(Tensor tensor, const Array& value) {
  const std::string name = "result" + std::to_string(expected_.size());
  graph().name(tensor, name);
  expected_[name] = value;
}

sim::NamedTensors Trial::run() {
  compiler::Request request;
  for (const auto& entry : expected_) request.fetches.push_back(entry.first);
  model_.outputs = request.fetches;
  static const std::array machines{preset("ipu-mk2", {"arch.tiles.count=1", "arch.memory.tcm.size=8 MiB"}),
                                   preset("ipu-mk2", {"arch.tiles.count=7"}), preset("ipu-mk2")};
  sim::Session session(model_, machines[seed_ % 3], request, {.values = true});
  sim::StepResult result;
  for (int step = 0; step < steps; ++step) result = session.step(feeds_);
  return result.values;
}

void Trial::check(double tolerance) {
  CAPTURE(seed_);
  const sim::NamedTensors results = run();
  for (const auto& entry : expected_) {
    const std::vector<double>& want = entry.second.values;
    const std::vector<double> got = results.at(entry.first).doubles();
    INFO(entry.first << " of shape " << to_string(entry.second.shape));
    REQUIRE(got.size() == want.size());
    const auto [wrong, right] = std::mismatch(got.begin(), got.end(), want.begin(), [&](double a, double b) {
      return std::abs(a - b) <= tolerance * (1 + std::abs(b));
    });
    if (wrong != got.end())
      UNSCOPED_INFO("element " << wrong - got.begin() << " is " << *wrong << ", not " << *right);
    CHECK((wrong == got.end()));
  }
}

Array Trial::value_of(Tensor tensor) {
  expect(tensor, {});
  return {tensor.shape(), run().at("result0").doubles()};
}

}  // namespace tilesim::testing
