#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "memory/host_tensor.hpp"
#include "tiles/target.hpp"

namespace tilesim::tiles {

/// One operand's cell in a tile's memory.
struct Operand {
  memory::DType dtype = memory::DType::Float32;
  memory::Layout layout = memory::Layout::Flat;
  Dims shape;  ///< Of the whole variable.
  Box box;     ///< The cell within it. Reaches outside the shape where the cell holds padding.
  std::byte* bytes = nullptr;
  Dims stored_extent;  ///< The same elements, by the axes that the layout applies to.

  /// The cell in row-major order, whatever its type and layout.
  std::vector<float> floats() const;
  std::vector<double> doubles() const;
  /// Rounds to the operand's type.
  void store(std::span<const float> values) const;
  void store(std::span<const double> values) const;
};

/// One codelet's work on one tile. Its operands are all the memory that it can reach.
struct Vertex {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::uint64_t seed = 0;
  Index step = 0;  ///< How many times the program has run before.
  int replica = 0;
  std::vector<Index> counters;  ///< Of the enclosing loops, outermost first.
  /// For random numbers: it differs between micro-batches and time steps, but not between strips.
  std::uint64_t turn = 0;
  int shards = 1;  ///< So many `replica`s in a row share one of the model's replicas, and its random numbers.
};

/// All that a cost may depend on: the type and extent of each operand's cell, never data or position.
struct VertexShape {
  std::vector<memory::TensorType> inputs;
  std::vector<memory::TensorType> outputs;
};

struct VertexCost {
  Cycles cycles = 0;
  Index macs = 0;        ///< Multiply-adds of a matrix product, on whichever unit.
  Index vector_ops = 0;  ///< Other arithmetic, counted per element.
};

/// A kernel that runs on one tile.
class Codelet {
 public:
  virtual ~Codelet() = default;

  /// Codelets of one name share their code on a tile.
  virtual std::string name() const = 0;
  /// The length of that code.
  virtual Index instructions() const = 0;
  virtual VertexCost cost(const VertexShape& shape, const TileSpec& tile) const = 0;
  /// Whether an output may take the bytes of an input that has the same cells.
  virtual bool works_in_place() const { return false; }
  virtual bool uses_matrix_unit() const { return false; }
  /// Called for many tiles at once, from several threads.
  virtual void run(const Vertex& vertex) const = 0;
};

using CodeletPtr = std::shared_ptr<const Codelet>;

}  // namespace tilesim::tiles
