#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/dims.hpp"

namespace tilesim::memory {

/// An interval of one axis, and what it adds to the number of the tile that holds it.
struct Cut {
  Index begin = 0;
  Index end = 0;
  int tile = 0;

  Index size() const { return end - begin; }
  bool operator==(const Cut&) const = default;
};

using AxisCuts = std::vector<Cut>;

/// `parts` intervals, as equal as `grain` allows, `tile_stride` tiles apart. Fewer if the grains run out.
AxisCuts cut_evenly(Index extent, Index parts, int tile_stride, Index grain = 1);

/// 0, stride, ..., (count - 1) x stride.
std::vector<int> tile_steps(Index count, int stride);

/// Every sum of one offset from each list.
std::vector<int> combine_offsets(const std::vector<int>& outer, const std::vector<int>& inner);

/// Which part of a tensor each tile holds. One cut from every axis makes a cell, a dense row-major box; it
/// lies on the tile that is the sum of the cuts' numbers, once for each offset in `copies`. A tile holds at
/// most one cell. A consumer's grid may overlap (halos), reach outside the shape (padding) and have several
/// copies; a grid that owns data does none of these.
///
/// A grid is immutable and cheap to copy.
class Grid {
 public:
  static constexpr int kNoCell = -1;

  Grid() = default;
  Grid(const Dims& shape, std::vector<AxisCuts> cuts, std::vector<int> copies = {0});
  /// The whole tensor on one tile.
  static Grid single(const Dims& shape);

  bool empty() const { return data_ == nullptr; }
  const Dims& shape() const { return data_->shape; }
  int rank() const { return shape().size(); }
  const AxisCuts& cuts(Index axis) const { return data_->cuts[axis]; }
  const std::vector<AxisCuts>& cuts() const { return data_->cuts; }
  const std::vector<int>& copies() const { return data_->copies; }
  /// One more than the highest tile number.
  int span() const { return data_->span; }
  /// Whether each element lies in exactly one cell, and the cuts are in order.
  bool owns() const { return data_->owns; }
  /// Equal for equal grids.
  std::uint64_t hash() const { return data_->hash; }

  /// Cells are numbered row-major by their cuts. For each tile below span(), its cell or kNoCell.
  const std::vector<int>& cell_of_tile() const { return tables().cell_of_tile; }
  /// For each tile below span(), an index into extents(), or kNoCell.
  const std::vector<int>& extent_of_tile() const { return tables().extent_of_tile; }
  /// The distinct sizes that the cells have.
  const std::vector<Dims>& extents() const { return tables().extents; }
  Box box_of_cell(int cell) const;
  Index largest_cell() const;

  /// The same tiles, with `axis` shrunk to one element that each of them holds a copy of.
  Grid broadcast_along(Index axis) const;
  /// With a new axis that no cut divides.
  Grid with_whole_axis(Index axis, Index extent) const;
  /// Without an axis that has one cut.
  Grid without_axis(Index axis) const;
  /// With other cuts, and so possibly another extent, for one axis.
  Grid with_axis(Index axis, Index extent, AxisCuts cuts) const;
  /// An owning grid on the same tiles: halos are trimmed, and copies share their cell out, each getting
  /// at least so many elements.
  Grid ownership(Index least_elements = 1) const;

  /// Whether both put the same elements, counted row-major, in the same order on the same tiles.
  bool same_cells(const Grid& other) const;
  bool operator==(const Grid& other) const;

 private:
  struct Tables {
    std::vector<int> cell_of_tile;
    std::vector<int> extent_of_tile;
    std::vector<Dims> extents;
  };
  struct Data {
    Dims shape;
    std::vector<AxisCuts> cuts;
    std::vector<int> copies;
    int span = 0;
    bool owns = false;
    std::uint64_t hash = 0;
    Tables tables;
  };
  const Tables& tables() const { return data_->tables; }
  static Tables tabulate(const Data& data);

  std::shared_ptr<const Data> data_;
};

/// A grid laid on a chip: the grid's tile t is the chip's tile (first_tile + t) mod the tile count.
struct Mapping {
  Grid grid;
  int first_tile = 0;

  const Dims& shape() const { return grid.shape(); }
  bool operator==(const Mapping&) const = default;
};

/// How spread_evenly may cut a tensor.
struct Spread {
  Index grain = 1;           ///< The last axis is cut at multiples of this.
  Index least_elements = 1;  ///< Use fewer tiles rather than give each less.
  Dims whole_axes;           ///< Never cut.
};

/// The owning grid with the smallest cells on at most `tiles` tiles, cutting outer axes first.
Grid spread_evenly(const Dims& shape, int tiles, const Spread& spread = {});

}  // namespace tilesim::memory
