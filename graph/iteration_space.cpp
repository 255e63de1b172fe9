#include "graph/iteration_space.hpp"

namespace tilesim::graph {

IterationSpace IterationSpace::elementwise(const Dims& shape, const std::vector<TensorType>& inputs,
                                           int outputs) {
  const auto map_of = [&](const Dims& operand) {
    OperandMap map;
    for (int axis = shape.size() - operand.size(); const Index extent : operand) {
      map.push_back({extent == shape[axis] ? axis : -1});
      ++axis;
    }
    return map;
  };
  IterationSpace space;
  for (const Index extent : shape) space.axes.push_back({extent});
  for (const TensorType& input : inputs) space.inputs.push_back(map_of(input.shape));
  space.outputs.assign(outputs, map_of(shape));
  return space;
}

IterationSpace& IterationSpace::keep_whole(int axis) {
  axes[axis].grain = axes[axis].extent;
  return *this;
}

Dims IterationSpace::extents() const {
  Dims extents;
  for (const IterationAxis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

Box IterationSpace::box_of(const OperandMap& operand, const Dims& shape, const Box& box) {
  Box touched = Box::whole(shape);
  for (int dimension = 0; dimension < shape.size(); ++dimension) {
    const IndexMap& map = operand[dimension];
    if (map.axis < 0) continue;
    const Interval own{box.origin[map.axis], box.extent[map.axis]};
    const Interval read = map.window ? map.window(own) : own;
    touched.origin[dimension] = read.begin;
    touched.extent[dimension] = read.extent;
  }
  return touched;
}

}  // namespace tilesim::graph
