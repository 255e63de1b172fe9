// Turns what consumers need into who owns what.
#include "memory/mapping.hpp"

namespace tilesim::memory {
namespace {

/// Cells are cut along their last axis in whole 64-bit words of 16-bit elements.
constexpr Index kLastAxisGrain = 4;

AxisCuts without_overlap(AxisCuts cuts, Index extent) {
  std::stable_sort(cuts.begin(), cuts.end(), [](const Cut& a, const Cut& b) { return a.begin < b.begin; });
  const auto breaks = [](const Cut& a, const Cut& b) { return a.end != b.begin; };
  const bool exact = cuts.front().begin == 0 && cuts.back().end == extent &&
                     std::adjacent_find(cuts.begin(), cuts.end(), breaks) == cuts.end();
  if (exact) return cuts;
  AxisCuts even = cut_evenly(extent, std::ssize(cuts), 0);
  for (std::size_t part = 0; part < even.size(); ++part)
    even[part].tile = cuts[part * cuts.size() / even.size()].tile;
  return even;
}

AxisCuts subdivided(const AxisCuts& cuts, const std::vector<int>& offsets, Index grain) {
  AxisCuts result;
  for (const Cut& cut : cuts) {
    for (const Cut& part : cut_evenly(cut.size(), std::ssize(offsets), 1, grain)) {
      result.push_back({cut.begin + part.begin, cut.begin + part.end, cut.tile + offsets[part.tile]});
    }
  }
  return result;
}

/// Whether the copies are `outer` evenly shifted runs of `inner`, so that two axes can share them.
bool factors(const std::vector<int>& copies, Index outer, Index inner) {
  for (Index run = 1; run < outer; ++run) {
    for (Index copy = 1; copy < inner; ++copy) {
      if (copies[run * inner + copy] - copies[run * inner] != copies[copy] - copies[0]) return false;
    }
  }
  return true;
}

struct Sharing {
  int outer_axis = 0;
  int inner_axis = 0;
  Index outer = 1;
  Index inner = 1;
};

/// The split of one or two axes among the copies that leaves the smallest cell. `grains` is the largest
/// cell's size.
Sharing best_sharing(const Dims& grains, const std::vector<int>& copies, Index most_owners) {
  // A second axis makes the runs shorter, which is worth it only for a clear gain.
  constexpr double kGain = 0.85;
  const auto share = [&](int axis, Index parts) {
    return static_cast<double>(ceil_div(grains[axis], parts)) / static_cast<double>(grains[axis]);
  };
  Sharing best;
  double smallest = 1;
  for (int axis = 0; axis < grains.size(); ++axis) {
    const Index parts = std::min(most_owners, grains[axis]);
    if (share(axis, parts) < smallest * (best.outer > 1 ? kGain : 1)) {
      smallest = share(axis, parts);
      best = {axis, axis, parts, 1};
    }
  }
  for (int outer_axis = 0; outer_axis < grains.size(); ++outer_axis) {
    for (int inner_axis = outer_axis + 1; inner_axis < grains.size(); ++inner_axis) {
      for (Index inner = 2; inner <= std::min(grains[inner_axis], most_owners / 2); ++inner) {
        const Index outer = std::min(most_owners / inner, grains[outer_axis]);
        const double size = share(outer_axis, outer) * share(inner_axis, inner);
        if (size < smallest * kGain && factors(copies, outer, inner)) {
          smallest = size;
          best = {outer_axis, inner_axis, outer, inner};
        }
      }
    }
  }
  return best;
}

}  // namespace

Grid Grid::ownership(Index least_elements) const {
  if (owns()) return *this;
  const auto grain = [&](int axis) { return axis == rank() - 1 ? kLastAxisGrain : 1; };
  std::vector<AxisCuts> owned;
  Dims grains;
  Index elements = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    owned.push_back(without_overlap(cuts(axis), shape()[axis]));
    const Index largest = std::ranges::max(owned.back(), {}, &Cut::size).size();
    grains.push_back(ceil_div(largest, grain(axis)));
    elements *= largest;
  }
  const Index most_owners = std::clamp<Index>(elements / least_elements, 1, std::ssize(copies()));
  const Sharing sharing = best_sharing(grains, copies(), most_owners);
  const auto share_out = [&](int axis, Index parts, Index stride) {
    if (parts == 1) return;
    std::vector<int> offsets;
    for (Index part = 0; part < parts; ++part) offsets.push_back(copies()[part * stride] - copies()[0]);
    owned[axis] = subdivided(owned[axis], offsets, grain(axis));
  };
  share_out(sharing.outer_axis, sharing.outer, sharing.inner);
  share_out(sharing.inner_axis, sharing.inner, 1);
  return {shape(), std::move(owned), {copies()[0]}};
}

}  // namespace tilesim::memory
