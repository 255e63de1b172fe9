// One function of the package says what a part of the outputs needs. It gives both the strips and the tiles'
// shares.
#include "kernels/package/use.hpp"

namespace tilesim::kernels {
namespace {

using memory::AxisCuts;
using memory::Grid;

Box checked_box(const package::Region& region, const package::Type& input) {
  const Box box{Dims(region.origin), Dims(region.extent)};
  const Box whole = Box::whole(Dims(input.shape));
  if (box.origin.size() != whole.rank() || box.rank() != whole.rank() || intersect(box, whole) != box ||
      box.elements() == 0) {
    refuse("its cut asks for {} elements at {} of an input of shape {}", to_string(box.extent),
           to_string(box.origin), to_string(whole.extent));
  }
  return box;
}

/// The use's parts when one axis of its output is cut. Empty if it cannot be.
std::vector<PackageUse> parts_along(const PackageUse& use, int axis, const AxisCuts& cuts) {
  std::vector<PackageUse> parts;
  const Box whole = Box::whole(use.output.extent);
  for (const memory::Cut& cut : cuts) {
    const std::optional<PackageUse> part =
        use.cut({whole.origin.with(axis, cut.begin), whole.extent.with(axis, cut.size())});
    if (!part) return {};
    parts.push_back(*part);
  }
  return parts;
}

/// An input's grid must follow each cut axis of the output along one axis of its own, or not at all.
std::optional<Grid> grid_of_input(const PackageUse& use, std::size_t input, const Grid& output,
                                  const std::vector<std::vector<PackageUse>>& parts) {
  const Box& whole = use.inputs[input];
  std::vector<AxisCuts> cuts = Grid::single(whole.extent).cuts();
  std::vector<int> copies{0};
  for (int axis = 0; axis < output.rank(); ++axis) {
    bool followed = false;
    for (int own = 0; own < whole.rank(); ++own) {
      AxisCuts along;
      for (std::size_t cut = 0; cut < parts[axis].size(); ++cut) {
        const Box& box = parts[axis][cut].inputs[input];
        along.push_back({box.origin[own] - whole.origin[own], box.end(own) - whole.origin[own],
                         output.cuts(axis)[cut].tile});
      }
      if (std::ranges::all_of(along, [&](const memory::Cut& cut) { return cut.size() == whole.extent[own]; }))
        continue;
      if (std::exchange(followed, true) || cuts[own].size() > 1) return std::nullopt;
      cuts[own] = std::move(along);
    }
    if (followed) continue;
    std::vector<int> steps;
    for (const memory::Cut& cut : output.cuts(axis)) steps.push_back(cut.tile);
    copies = memory::combine_offsets(copies, steps);
  }
  return Grid(whole.extent, std::move(cuts), std::move(copies));
}

/// Empty if the inputs' parts do not form grids.
std::vector<Grid> grids_for(const PackageUse& use, const Grid& output) {
  std::vector<std::vector<PackageUse>> parts(output.rank());
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output.cuts(axis).size() == 1) continue;
    parts[axis] = parts_along(use, axis, output.cuts(axis));
    if (parts[axis].empty()) return {};
  }
  std::vector<Grid> grids;
  for (std::size_t input = 0; input < use.inputs.size(); ++input) {
    const std::optional<Grid> grid = grid_of_input(use, input, output, parts);
    if (!grid) return {};
    grids.push_back(*grid);
  }
  grids.push_back(output);
  return grids;
}

}  // namespace

bool PackageUse::can_be_cut() const {
  const auto like_first = [&](const package::Type& type) {
    return type.shape == whole.outputs.front().shape;
  };
  return op->description->cut && std::ranges::all_of(whole.outputs, like_first);
}

std::optional<PackageUse> PackageUse::cut(const Box& part) const {
  if (!can_be_cut()) return std::nullopt;
  PackageUse smaller{op, whole, part};
  for (int axis = 0; axis < part.rank(); ++axis) smaller.output.origin[axis] += output.origin[axis];
  call_package(op->name, [&] {
    const std::vector<package::Region> regions =
        op->description->cut(whole, {to_package(smaller.output.origin), to_package(part.extent)});
    if (!regions.empty() && regions.size() != inputs.size())
      refuse("its cut gives {} regions for {} inputs", regions.size(), inputs.size());
    for (std::size_t i = 0; i < regions.size(); ++i)
      smaller.inputs.push_back(checked_box(regions[i], whole.inputs[i]));
  });
  if (smaller.inputs.empty()) return std::nullopt;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (intersect(smaller.inputs[i], inputs[i]) != smaller.inputs[i]) return std::nullopt;
  }
  return smaller;
}

std::vector<Grid> share_among_tiles(const PackageUse& use, const tiles::TileSpec& tiles, DType dtype) {
  const TensorType output{dtype, use.output.extent};
  std::vector<Grid> grids;
  if (tiles.count > 1 && use.can_be_cut()) {
    const Index lanes = tiles::vector_lanes(tiles, output.dtype);
    memory::Spread spread{lanes, lanes * tiles.vector.workers};
    for (int axis = 0; axis < output.shape.size(); ++axis) {
      if (parts_along(use, axis, memory::cut_evenly(output.shape[axis], 2, 1)).empty())
        spread.whole_axes.push_back(axis);
    }
    grids = grids_for(use, memory::spread_evenly(output.shape, tiles.count, spread));
  }
  if (!grids.empty()) return grids;
  for (const Box& input : use.inputs) grids.push_back(Grid::single(input.extent));
  grids.push_back(Grid::single(output.shape));
  return grids;
}

}  // namespace tilesim::kernels
