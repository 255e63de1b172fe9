#include "memory/mapping.hpp"

#include "base/hash.hpp"

namespace tilesim::memory {
namespace {

bool covers_exactly(const AxisCuts& cuts, Index extent) {
  Index covered = 0;
  for (const Cut& cut : cuts) {
    if (cut.begin != covered) return false;
    covered = cut.end;
  }
  return covered == extent;
}

/// The cuts, with every uncut axis folded into the one outside it, and the tile that this leaves over.
std::pair<std::vector<AxisCuts>, int> folded_cuts(const Grid& grid) {
  std::vector<AxisCuts> folded;
  int tile = grid.copies().front();
  for (const AxisCuts& cuts : grid.cuts()) {
    if (cuts.size() > 1) {
      folded.push_back(cuts);
      continue;
    }
    tile += cuts[0].tile;
    if (folded.empty()) folded.push_back({{0, 1, 0}});
    for (Cut& cut : folded.back()) cut = {cut.begin * cuts[0].size(), cut.end * cuts[0].size(), cut.tile};
  }
  if (!folded.empty() && folded.front() == AxisCuts{{0, 1, 0}}) folded.erase(folded.begin());
  return {folded, tile};
}

}  // namespace

AxisCuts cut_evenly(Index extent, Index parts, int tile_stride, Index grain) {
  const Index grains = ceil_div(extent, grain);
  parts = std::min(parts, grains);
  AxisCuts cuts;
  cuts.reserve(parts);
  Index begin = 0;
  for (Index part = 0; part < parts; ++part) {
    const Index end = std::min(extent, begin + (grains / parts + (part < grains % parts ? 1 : 0)) * grain);
    cuts.push_back({begin, end, static_cast<int>(part) * tile_stride});
    begin = end;
  }
  return cuts;
}

std::vector<int> tile_steps(Index count, int stride) {
  std::vector<int> steps(count);
  for (int step = 0; step < count; ++step) steps[step] = step * stride;
  return steps;
}

std::vector<int> combine_offsets(const std::vector<int>& outer, const std::vector<int>& inner) {
  std::vector<int> sums;
  sums.reserve(outer.size() * inner.size());
  for (const int a : outer) {
    for (const int b : inner) sums.push_back(a + b);
  }
  return sums;
}

Grid::Grid(const Dims& shape, std::vector<AxisCuts> cuts, std::vector<int> copies) {
  ensure(std::ssize(cuts) == shape.size() && !copies.empty(), "a grid has cuts for each axis, and a copy");
  auto data = std::make_shared<Data>(Data{shape, std::move(cuts), std::move(copies)});
  std::sort(data->copies.begin(), data->copies.end());
  data->span = data->copies.back() + 1;
  data->owns = data->copies.size() == 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    ensure(!data->cuts[axis].empty(), "every axis has a cut");
    int highest = 0;
    for (const Cut& cut : data->cuts[axis]) {
      highest = std::max(highest, cut.tile);
      for (const Index value : {cut.begin, cut.end, Index{cut.tile}}) mix(data->hash, value);
    }
    mix(data->hash, shape[axis]);
    data->span += highest;
    data->owns = data->owns && covers_exactly(data->cuts[axis], shape[axis]);
  }
  for (const int copy : data->copies) mix(data->hash, copy);
  data->tables = tabulate(*data);
  data_ = std::move(data);
}

Grid::Tables Grid::tabulate(const Data& data) {
  Tables tables{std::vector<int>(data.span, kNoCell), std::vector<int>(data.span, kNoCell), {Dims()}};
  std::vector<int> tiles{0};
  std::vector<int> extent_of_cell{0};
  for (const AxisCuts& cuts : data.cuts) {
    std::vector<Index> sizes;
    std::vector<int> cut_tiles;
    std::vector<int> cut_sizes;
    for (const Cut& cut : cuts) {
      const auto known = std::find(sizes.begin(), sizes.end(), cut.size());
      cut_sizes.push_back(static_cast<int>(known - sizes.begin()));
      cut_tiles.push_back(cut.tile);
      if (known == sizes.end()) sizes.push_back(cut.size());
    }
    for (int& extent : extent_of_cell) extent *= static_cast<int>(sizes.size());
    extent_of_cell = combine_offsets(extent_of_cell, cut_sizes);
    tiles = combine_offsets(tiles, cut_tiles);
    std::vector<Dims> extents;
    for (const Dims& outer : tables.extents) {
      for (const Index size : sizes) extents.push_back(outer.inserted(outer.size(), size));
    }
    tables.extents = std::move(extents);
  }
  for (const int copy : data.copies) {
    for (int cell = 0; cell < std::ssize(tiles); ++cell) {
      const int tile = copy + tiles[cell];
      ensure(tables.cell_of_tile[tile] == kNoCell, "a tile holds at most one cell of a grid");
      tables.cell_of_tile[tile] = cell;
      tables.extent_of_tile[tile] = extent_of_cell[cell];
    }
  }
  return tables;
}

Grid Grid::single(const Dims& shape) {
  std::vector<AxisCuts> cuts;
  for (const Index extent : shape) cuts.push_back({{0, extent, 0}});
  return {shape, std::move(cuts)};
}

Box Grid::box_of_cell(int cell) const {
  Box box{shape(), shape()};
  for (int axis = rank() - 1; axis >= 0; --axis) {
    const int count = static_cast<int>(cuts(axis).size());
    const Cut& cut = cuts(axis)[cell % count];
    cell /= count;
    box.origin[axis] = cut.begin;
    box.extent[axis] = cut.size();
  }
  return box;
}

Index Grid::largest_cell() const {
  Index largest = 0;
  for (const Dims& extent : extents()) largest = std::max(largest, extent.product());
  return largest;
}

Grid Grid::broadcast_along(Index axis) const {
  std::vector<int> offsets;
  for (const Cut& cut : cuts(axis)) offsets.push_back(cut.tile);
  std::vector<AxisCuts> shrunk = cuts();
  shrunk[axis] = {{0, 1, 0}};
  return {shape().with(axis, 1), std::move(shrunk), combine_offsets(copies(), offsets)};
}

Grid Grid::with_whole_axis(Index axis, Index extent) const {
  std::vector<AxisCuts> more = cuts();
  more.insert(more.begin() + axis, {{0, extent, 0}});
  return {shape().inserted(axis, extent), std::move(more), copies()};
}

Grid Grid::without_axis(Index axis) const {
  ensure(cuts(axis).size() == 1, "an axis that is dropped has one cut");
  std::vector<AxisCuts> fewer = cuts();
  fewer.erase(fewer.begin() + axis);
  return {shape().erased(axis), std::move(fewer), combine_offsets(copies(), {cuts(axis).front().tile})};
}

Grid Grid::with_axis(Index axis, Index extent, AxisCuts axis_cuts) const {
  std::vector<AxisCuts> changed = cuts();
  changed[axis] = std::move(axis_cuts);
  return {shape().with(axis, extent), std::move(changed), copies()};
}

bool Grid::same_cells(const Grid& other) const {
  return owns() && other.owns() && span() == other.span() && folded_cuts(*this) == folded_cuts(other);
}

bool Grid::operator==(const Grid& other) const {
  if (data_ == other.data_) return true;
  return !empty() && !other.empty() && hash() == other.hash() && shape() == other.shape() &&
         cuts() == other.cuts() && copies() == other.copies();
}

}  // namespace tilesim::memory
