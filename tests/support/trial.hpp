#pragma once

#include <functional>
#include <random>
#include <vector>

#include "sim/runtime/session.hpp"

namespace tilesim::testing {

/// A tensor for a test's reference loops.
struct Array {
  Dims shape;
  std::vector<double> values;

  static Array zeros(const Dims& shape) { return {shape, std::vector<double>(shape.product())}; }
  static Array of(const Dims& shape, const std::function<double(const Dims&)>& element);

  /// The index may be one of a shape that this one broadcasts to.
  Index position(const Dims& index) const;
  double at(const Dims& index) const { return values[position(index)]; }
  void for_each(const std::function<void(const Dims&)>& visit) const;
};

/// A graph with random inputs and the values that it must give. The seed picks the number of tiles, and the
/// implementation.
class Trial {
 public:
  explicit Trial(int seed);

  graph::Graph& graph() { return model_.graph; }
  graph::PlanOptions& plan() { return model_.plan; }
  int steps = 1;

  /// From `low` to `high`, inclusive.
  Index pick(Index low, Index high);
  Dims shape(Index rank, Index most_elements = 6000);
  /// One that broadcasts to `shape`.
  Dims narrowed(const Dims& shape);
  /// At least one.
  Dims axes(int rank);

  graph::Tensor feed(const Array& value, memory::DType dtype = memory::DType::Float32);
  /// Random values, which reach the op under test in a random layout.
  std::pair<graph::Tensor, Array> input(const Dims& shape);

  void expect(graph::Tensor tensor, const Array& value);
  /// Runs the graph, and compares within a tolerance that is both absolute and relative.
  void check(double tolerance = 1e-4);
  Array value_of(graph::Tensor tensor);

 private:
  sim::NamedTensors run();

  int seed_;
  std::mt19937 random_;
  compiler::Model model_;
  sim::NamedTensors feeds_;
  std::map<std::string, Array> expected_;
};

}  // namespace tilesim::testing
