#include "exchange/topology.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/dims.hpp"

namespace tilesim::exchange {
namespace {

/// Factors of `chips`, smallest first.
std::vector<Index> nearest_to_cube(int chips, int axes) {
  std::vector<Index> shape;
  for (; axes > 0; --axes) {
    auto extent = static_cast<int>(std::lround(std::pow(chips, 1.0 / axes)));
    while (chips % extent != 0) --extent;
    shape.push_back(extent);
    chips /= extent;
  }
  std::ranges::sort(shape);
  return shape;
}

std::vector<Index> shape_of(const LinkSpec& spec, int chips) {
  if (spec.topology == TopologyKind::Ring || spec.topology == TopologyKind::Line) return {chips};
  if (spec.topology == TopologyKind::Ladder) return {std::min(chips, 2), ceil_div(chips, 2)};
  if (spec.shape.empty()) return nearest_to_cube(chips, spec.axes);
  const Dims given(spec.shape);
  if (given.product() < chips)
    refuse("links.shape {} holds {} chips, and {} are needed", to_string(given), given.product(), chips);
  return spec.shape;
}

bool closes(const LinkSpec& spec, Index extent) {
  const bool long_enough = extent > 2 && extent >= spec.wrap_from;
  switch (spec.topology) {
    case TopologyKind::Ring: return true;
    case TopologyKind::Torus: return long_enough;
    case TopologyKind::Ladder: return long_enough && spec.wrap_from > 0;
    default: return false;
  }
}

Wire with_defaults(const Wire& wire, const Wire& defaults) {
  return {wire.bandwidth > 0 ? wire.bandwidth : defaults.bandwidth,
          wire.latency > 0 ? wire.latency : defaults.latency};
}

}  // namespace

Topology::Topology(const LinkSpec& spec, int chips) {
  if (chips > 1 && spec.wire.bandwidth == 0)
    refuse("{} chips need links between them, and links.bandwidth is 0", chips);
  const int racks = spec.rack_chips > 0 ? static_cast<int>(ceil_div(chips, spec.rack_chips)) : 1;
  add_rack(spec, racks > 1 ? spec.rack_chips : chips);
  add_axis(racks, true, with_defaults(spec.rack, spec.wire));
  if (racks > 1) name_ += fmt::format(" in each of {} racks", racks);
}

void Topology::add_rack(const LinkSpec& spec, int chips) {
  constexpr std::array kNames{"ring", "line", "ladder", "torus", "mesh"};
  const std::vector<Index> shape = shape_of(spec, chips);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_rung = axis == 0 && shape.size() > 1;
    add_axis(static_cast<int>(shape[axis]), closes(spec, shape[axis]),
             is_rung ? with_defaults(spec.rung, spec.wire) : spec.wire);
  }
  const bool open_torus = spec.topology == TopologyKind::Torus && std::ranges::none_of(axes_, &Axis::wraps);
  const TopologyKind kind = open_torus ? TopologyKind::Mesh : spec.topology;
  name_ = fmt::format("{} {}", kNames[static_cast<std::size_t>(kind)], fmt::join(shape, "x"));
}

void Topology::add_axis(int extent, bool wraps, const Wire& wire) {
  if (extent == 1) return;
  axes_.push_back({extent, wraps, wire, places_});
  places_ *= extent;
}

int Topology::destination(int link) const {
  const int chip = source(link);
  const int along = link % links_per_chip() / 2;
  const Axis& axis = axes_[along];
  const int here = coordinate(chip, along);
  const int next = here + (link % 2 == 0 ? 1 : -1);
  if (!axis.wraps && (next < 0 || next == axis.extent)) return kNoChip;
  return chip + ((next + axis.extent) % axis.extent - here) * axis.stride;
}

Route Topology::route(int from, int to, bool ties_go_up) const {
  Route links;
  for (int along = 0; along < std::ssize(axes_); ++along) {
    const Axis& axis = axes_[along];
    const int ahead = coordinate(to, along) - coordinate(from, along);
    const int twice_upward = 2 * ((ahead + axis.extent) % axis.extent);
    const bool shorter_up = twice_upward == axis.extent ? ties_go_up : twice_upward < axis.extent;
    const bool up = axis.wraps ? shorter_up : ahead > 0;
    while (coordinate(from, along) != coordinate(to, along)) {
      links.push_back(from * links_per_chip() + 2 * along + (up ? 0 : 1));
      from = destination(links.back());
    }
  }
  return links;
}

std::vector<Route> Topology::routes(int from, int to) const {
  std::vector<Route> found;
  found.push_back(route(from, to, true));
  for (int along = 0; along < std::ssize(axes_); ++along) {
    const int apart = std::abs(coordinate(to, along) - coordinate(from, along));
    if (!axes_[along].wraps || 2 * apart != axes_[along].extent) continue;
    found.push_back(route(from, to, false));
    break;
  }
  return found;
}

}  // namespace tilesim::exchange
