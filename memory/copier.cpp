#include "memory/copier.hpp"

#include <cstdlib>
#include <cstring>

#include "base/parallel.hpp"

namespace tilesim::memory {
namespace {

/// Below this, starting threads costs more than it saves.
constexpr Index kElementsWorthThreads = 1 << 18;

/// Reads stretches of a source, each as far as it stays within one cell.
class RowReader {
 public:
  RowReader(const Cells& source, Index stride)
      : source_(source),
        strides_(source.grid.shape().strides()),
        size_(bytes_of(source.dtype)),
        stride_(stride) {
    for (const AxisCuts& cuts : source.grid.cuts()) cut_[cut_count_++] = cuts.data();
    if (stride == 0) return;
    stepped_axis_ = 0;
    while (stride % strides_[stepped_axis_] != 0) ++stepped_axis_;
    step_ = stride / strides_[stepped_axis_];
  }

  /// Into `cell`, from its element number `first` on.
  void read(Index position, Index length, std::byte* cell, Index first) {
    while (length > 0) {
      const Index run = read_run(position, source_.layout == Layout::Flat ? length : 1, cell, first);
      position += run * stride_;
      first += run;
      length -= run;
    }
  }

 private:
  Index read_run(Index position, Index run, std::byte* cell, Index first) {
    int tile = source_.grid.copies().front();
    Index offset = 0;
    Index gap = 0;
    for (int axis = 0; axis < cut_count_; ++axis) {
      const Index index = position / strides_[axis];
      position -= index * strides_[axis];
      const Cut& cut = cut_at(axis, index);
      tile += cut.tile;
      offset = offset * cut.size() + index - cut.begin;
      gap *= cut.size();
      index_[axis] = index - cut.begin;
      extent_[axis] = cut.size();
      if (axis != stepped_axis_) continue;
      gap = step_;
      const Index room = step_ > 0 ? cut.end - index : index - cut.begin + 1;
      run = std::min(run, step_ == 1 ? room : ceil_div(room, std::abs(step_)));
    }
    if (source_.layout != Layout::Flat)
      offset = stored_position(source_.layout, source_.dtype, extent_, index_);
    if (bits_of(source_.dtype) >= 8) {
      copy_run(source_.bytes[tile] + offset * size_, gap, run, cell + first * size_);
      return run;
    }
    for (Index i = 0; i < run; ++i)
      copy_element(source_.dtype, source_.bytes[tile], offset + i * gap, cell, first + i);
    return run;
  }

  const Cut& cut_at(int axis, Index index) {
    const Cut*& cut = cut_[axis];
    if (index < cut->begin || index >= cut->end) {
      const AxisCuts& cuts = source_.grid.cuts(axis);
      const auto found = std::ranges::upper_bound(cuts, index, {}, &Cut::end);
      ensure(index >= 0 && found != cuts.end(), "a view stays within its variable");
      cut = &*found;
    }
    return *cut;
  }

  void copy_run(const std::byte* from, Index gap, Index run, std::byte* to) const {
    if (gap == 1) {
      std::memmove(to, from, run * size_);
    } else if (size_ == 4) {
      for (Index i = 0; i < run; ++i) std::memcpy(to + 4 * i, from + 4 * i * gap, 4);
    } else if (size_ == 2) {
      for (Index i = 0; i < run; ++i) std::memcpy(to + 2 * i, from + 2 * i * gap, 2);
    } else {
      for (Index i = 0; i < run; ++i) to[i] = from[i * gap];
    }
  }

  const Cells& source_;
  Dims strides_;
  Bytes size_;
  Index stride_;
  int stepped_axis_ = -1;
  Index step_ = 0;
  std::array<const Cut*, Dims::kCapacity> cut_{};
  int cut_count_ = 0;
  Dims index_ = strides_;
  Dims extent_ = strides_;
};

/// Fills the part of one cell that the window covers, on each tile that holds a copy of the cell.
void copy_to_cell(const Cells& source, const View& view, const Cells& destination, const Box& window,
                  int tile) {
  const Grid& grid = destination.grid;
  const Box cell = grid.box_of_cell(grid.cell_of_tile()[tile]);
  const Box part = intersect(cell, window);
  if (part.elements() == 0) return;

  // Rows run along the last axis that has more than one element.
  int along = cell.rank() - 1;
  while (along > 0 && cell.extent[along] == 1) --along;
  const bool in_rows = along >= 0 && destination.layout == Layout::Flat;
  const Dims rows = in_rows ? part.extent.with(along, 1) : part.extent;
  const Index length = in_rows ? part.extent[along] : 1;
  const bool whole = part == cell && destination.layout == Layout::Flat;
  const auto multicast = [&](Index first, Index count) {
    const Bytes offset = first * bits_of(destination.dtype) / 8;
    const Bytes bytes = bytes_of(destination.dtype, first + count) - offset;
    for (std::size_t copy = 1; copy < grid.copies().size(); ++copy) {
      std::byte* listener = destination.bytes[tile - grid.copies()[0] + grid.copies()[copy]];
      std::memcpy(listener + offset, destination.bytes[tile] + offset, bytes);
    }
  };

  RowReader reader(source, length > 1 ? view.strides[along] : 0);
  Dims row = Dims::filled(rows.size(), 0);
  Dims in_cell = row;
  do {
    Index position = view.offset;
    for (int axis = 0; axis < row.size(); ++axis) {
      const Index index = part.origin[axis] + row[axis];
      position += (index - window.origin[axis]) * view.strides[axis];
      in_cell[axis] = index - cell.origin[axis];
    }
    const Index first = stored_position(destination.layout, destination.dtype, cell.extent, in_cell);
    reader.read(position, length, destination.bytes[tile], first);
    if (!whole) multicast(first, length);
  } while (advance(row, rows));
  if (whole) multicast(0, part.elements());
}

}  // namespace

Cells Cells::of(HostTensor& tensor, const Dims& shape) {
  return {Grid::single(shape), tensor.dtype, Layout::Flat, {tensor.bytes.data()}};
}

void copy_view(const Cells& source, const View& view, const Cells& destination, const Box& window) {
  ensure(source.dtype == destination.dtype, "a copy keeps its type");
  std::vector<int> first_copies{destination.grid.copies().front()};
  for (const AxisCuts& cuts : destination.grid.cuts()) {
    std::vector<int> tiles;
    for (const Cut& cut : cuts) tiles.push_back(cut.tile);
    first_copies = combine_offsets(first_copies, tiles);
  }
  const auto copy = [&](Index cell) { copy_to_cell(source, view, destination, window, first_copies[cell]); };
  if (window.elements() >= kElementsWorthThreads) return parallel_for(std::ssize(first_copies), copy);
  for (Index cell = 0; cell < std::ssize(first_copies); ++cell) copy(cell);
}

void fill_cells(const Cells& cells, double value) {
  std::array<std::byte, 4> element{};
  encode(cells.dtype, &value, 1, element.data());
  if (bits_of(cells.dtype) == 4) copy_element(cells.dtype, element.data(), 0, element.data(), 1);
  const Bytes size = bytes_of(cells.dtype);
  for (int tile = 0; tile < cells.grid.span(); ++tile) {
    std::byte* cell = cells.bytes[tile];
    if (cell == nullptr) continue;
    const Bytes bytes =
        stored_bytes(cells.layout, cells.dtype, cells.grid.extents()[cells.grid.extent_of_tile()[tile]]);
    std::memcpy(cell, element.data(), size);
    for (Bytes done = size; done < bytes; done *= 2)
      std::memcpy(cell + done, cell, std::min(done, bytes - done));
  }
}

}  // namespace tilesim::memory
