#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "graph/types.hpp"
#include "tiles/loop_index.hpp"

namespace tilesim::graph {

/// `extent` elements from `begin`.
struct Interval {
  Index begin = 0;
  Index extent = 0;

  Index end() const { return begin + extent; }
  bool operator==(const Interval&) const = default;
};

/// One loop of an op. A loop that must run whole need not be listed.
struct IterationAxis {
  enum class Kind : std::uint8_t {
    Parallel,   ///< Every output follows it.
    Reduction,  ///< No output follows it. Its parts run in order, and each hands its sums on to the next.
  };
  Index extent = 1;
  Kind kind = Kind::Parallel;
  Index grain = 1;  ///< It can be cut only at multiples of this.
};

/// Which elements of one dimension of an operand an interval of the space touches.
struct IndexMap {
  int axis = -1;  ///< The axis that it follows; -1 if every part takes the whole dimension.
  /// For a window or a group of channels; its result lies within the dimension. Null: the same interval.
  std::function<Interval(Interval)> window;
};

using OperandMap = std::vector<IndexMap>;

/// How much of a box a mask leaves.
enum class Coverage : std::uint8_t { None, Some, All };

/// An op as a nest of loops over its operands. Strips and sharding read it.
struct IterationSpace {
  std::vector<IterationAxis> axes;
  std::vector<OperandMap> inputs;
  std::vector<OperandMap> outputs;  ///< These have no windows.
  /// For a masked op. A box with nothing left is skipped, unless its outputs have no other. Null: all of it.
  std::function<Coverage(const Box&)> coverage;
  /// Whether its temporaries outgrow its operands, as attention's scores do. Such an op is cut even where all
  /// tensors stay on the tiles.
  bool has_large_temporaries = false;
  /// Whether its outputs are plain sums over its reduction axes, so that those of parts can be added up.
  bool sums_plainly = false;

  /// One parallel axis for each of the outputs' dimensions. The inputs broadcast to `shape` as in NumPy.
  static IterationSpace elementwise(const Dims& shape, const std::vector<TensorType>& inputs,
                                    int outputs = 1);
  /// The same space, in which that axis cannot be cut.
  IterationSpace& keep_whole(int axis);

  Dims extents() const;
  /// The part of an operand that a box of the space touches.
  static Box box_of(const OperandMap& operand, const Dims& shape, const Box& box);
};

/// One box of an op's iteration space, to be computed on its own from just the inputs that it touches.
struct Part {
  /// In a loop, this is the first of the boxes that are alike.
  Box box;
  /// Where the box lies when the program runs. An op whose values depend on position hands this to its
  /// codelet, and never box.origin.
  std::vector<tiles::LoopIndex> origin;
  Coverage coverage = Coverage::All;
  /// Earlier parts of the reduction have run. The part takes their results after its own inputs.
  bool continues = false;
  /// This part ends the reduction, and gives the op's outputs. Any other gives sums for the next to continue
  /// from, which have the same types whether or not it continues.
  bool finishes = true;
};

}  // namespace tilesim::graph
