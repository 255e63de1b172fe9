// A package says only what a box of its outputs needs. This makes an iteration space of that.
#include "kernels/package/use.hpp"

namespace tilesim::kernels {
namespace {

std::optional<PackageUse> cut_along(const PackageUse& use, int axis, Interval interval) {
  const Box whole = Box::whole(use.output.extent);
  return use.cut({whole.origin.with(axis, interval.begin), whole.extent.with(axis, interval.extent)});
}

/// The parts at both ends of the axis, in the least power of two that the op accepts. Empty if there is none.
std::vector<PackageUse> end_parts(const PackageUse& use, int axis, Index& grain) {
  const Index extent = use.output.extent[axis];
  for (grain = 1; grain < extent; grain *= 2) {
    const Index last = (extent - 1) / grain * grain;
    const std::optional<PackageUse> front = cut_along(use, axis, {0, grain});
    const std::optional<PackageUse> back = cut_along(use, axis, {last, extent - last});
    if (front && back) return {*front, *back};
  }
  grain = extent;
  return {};
}

void place_inputs(PackageUse& use) {
  for (std::size_t input = 0; input < use.inputs.size(); ++input) {
    use.inputs[input] =
        IterationSpace::box_of(use.space->inputs[input], Dims(use.whole.inputs[input].shape), use.output);
  }
}

}  // namespace

std::optional<IterationSpace> space_of(const PackageUse& use) {
  if (!use.can_be_cut() || use.space) return std::nullopt;
  IterationSpace space =
      IterationSpace::elementwise(use.output.extent, {}, static_cast<int>(use.whole.outputs.size()));
  for (const Box& input : use.inputs) space.inputs.emplace_back(input.rank());
  for (int axis = 0; axis < use.output.rank(); ++axis) {
    const std::vector<PackageUse> ends = end_parts(use, axis, space.axes[axis].grain);
    for (std::size_t input = 0; input < use.inputs.size(); ++input) {
      for (int own = 0; own < use.inputs[input].rank(); ++own) {
        const auto is_narrower = [&](const PackageUse& end) {
          return end.inputs[input].extent[own] < use.inputs[input].extent[own];
        };
        if (std::ranges::none_of(ends, is_narrower)) continue;
        // A dimension can follow only one axis.
        if (space.inputs[input][own].axis >= 0) {
          space.keep_whole(axis);
          continue;
        }
        space.inputs[input][own] = {
            axis, [=](Interval interval) {
              const std::optional<PackageUse> part = cut_along(use, axis, interval);
              if (!part) return Interval{};
              return Interval{part->inputs[input].origin[own], part->inputs[input].extent[own]};
            }};
      }
    }
  }
  return space;
}

PackageUse part_of(const PackageUse& use, const Part& part) {
  PackageUse smaller{use.op,     use.whole,   part.box,
                     use.inputs, part.origin, std::make_shared<IterationSpace>(space_of(use).value())};
  place_inputs(smaller);
  return smaller;
}

PackageUse PackageUse::at(const tiles::Vertex& vertex) const {
  PackageUse moved = *this;
  if (!space) return moved;
  for (int axis = 0; axis < output.rank(); ++axis)
    moved.output.origin[axis] = origin[axis].at(vertex.replica, vertex.counters);
  place_inputs(moved);
  return moved;
}

}  // namespace tilesim::kernels
