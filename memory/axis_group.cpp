#include "memory/axis_group.hpp"

#include <cstdlib>
#include <utility>

namespace tilesim::memory {
namespace {

/// One axis of the view: the destination's cuts, clipped to the window and counted from its start.
struct WalkedAxis {
  Index extent = 1;
  Index stride = 0;
  AxisCuts cuts;
  bool clipped = false;
};

struct SourceAxis {
  Index extent = 1;
  AxisCuts cuts;
};

WalkedAxis walked_axis(const View& view, const Grid& destination, const Box& window, int axis, Index unit) {
  WalkedAxis walked{view.shape[axis], view.strides[axis] / unit};
  for (const Cut& cut : destination.cuts(axis)) {
    const Index begin = std::max(cut.begin, window.origin[axis]) - window.origin[axis];
    const Index end = std::min(cut.end, window.end(axis)) - window.origin[axis];
    if (begin >= end) continue;
    walked.cuts.push_back({begin, end, cut.tile});
    walked.clipped = walked.clipped || end - begin != cut.size();
  }
  return walked;
}

/// Folds an uncut inner axis into the one outside it, so that the walk takes longer strides.
template <typename Axis>
void absorb(Axis& outer, const Axis& inner) {
  for (Cut& cut : outer.cuts)
    cut = {cut.begin * inner.extent, cut.end * inner.extent, cut.tile + inner.cuts[0].tile};
  outer.extent *= inner.extent;
}

std::vector<SourceAxis> source_axes(const Grid& source, int from, int to) {
  std::vector<SourceAxis> axes;
  for (int axis = from; axis < to; ++axis) {
    SourceAxis next{source.shape()[axis], source.cuts(axis)};
    if (!axes.empty() && next.cuts.size() == 1) {
      absorb(axes.back(), next);
    } else {
      axes.push_back(std::move(next));
    }
  }
  if (axes.empty()) axes.push_back({1, {{0, 1, 0}}});
  return axes;
}

void append(std::vector<WalkedAxis>& axes, WalkedAxis next) {
  const bool uncut = next.cuts.size() == 1 && next.cuts[0].size() == next.extent;
  if (axes.empty() || !uncut || axes.back().stride != next.stride * next.extent)
    return axes.push_back(std::move(next));
  absorb(axes.back(), next);
  axes.back().stride = next.stride;
  axes.back().clipped = axes.back().clipped || next.clipped;
}

/// Walks every destination cell of one group through the source's cuts.
class Linker {
 public:
  Linker(std::vector<SourceAxis> sources, std::vector<WalkedAxis> walked, Index offset)
      : sources_(std::move(sources)), walked_(std::move(walked)), offset_(offset) {
    if (walked_.empty()) walked_.push_back({1, 0, {{0, 1, 0}}});
    Dims extents;
    for (const SourceAxis& axis : sources_) extents.push_back(axis.extent);
    strides_ = extents.strides();
    while (walked_.back().stride % strides_[stepped_axis_] != 0) ++stepped_axis_;
    step_ = walked_.back().stride / strides_[stepped_axis_];
  }

  AxisGroup link() {
    list_source_cells();
    group_.dense = walked_.size() == 1 && (walked_[0].stride == 1 || walked_[0].extent == 1);
    group_.first_link.push_back(0);
    Dims counts;
    for (const WalkedAxis& axis : walked_) {
      counts.push_back(std::ssize(axis.cuts));
      group_.whole_destinations = group_.whole_destinations && !axis.clipped;
    }
    if (counts.product() == 0) return std::move(group_);
    Dims cell = Dims::filled(counts.size(), 0);
    do link_cell(cell);
    while (advance(cell, counts));
    return std::move(group_);
  }

 private:
  void list_source_cells() {
    group_.source_tiles = {0};
    source_sizes_ = {1};
    for (const SourceAxis& axis : sources_) {
      std::vector<int> tiles;
      std::vector<Index> sizes;
      for (std::size_t outer = 0; outer < source_sizes_.size(); ++outer) {
        for (const Cut& cut : axis.cuts) {
          tiles.push_back(group_.source_tiles[outer] + cut.tile);
          sizes.push_back(source_sizes_[outer] * cut.size());
        }
      }
      group_.source_tiles = std::move(tiles);
      source_sizes_ = std::move(sizes);
    }
    link_of_source_.assign(source_sizes_.size(), -1);
  }

  void link_cell(const Dims& cell) {
    int tile = 0;
    Index start = offset_;
    Dims rows;
    for (int axis = 0; axis < cell.size(); ++axis) {
      const Cut& cut = walked_[axis].cuts[cell[axis]];
      tile += cut.tile;
      start += cut.begin * walked_[axis].stride;
      rows.push_back(cut.size());
    }
    const Index length = std::exchange(rows.back(), 1);
    Dims row = Dims::filled(rows.size(), 0);
    do {
      Index position = start;
      for (int axis = 0; axis < row.size(); ++axis) position += row[axis] * walked_[axis].stride;
      link_row(position, length);
    } while (advance(row, rows));

    const int end = static_cast<int>(group_.links.size());
    for (int link = group_.first_link.back(); link < end; ++link) {
      const auto [source, elements] = group_.links[link];
      group_.whole_sources = group_.whole_sources && elements == source_sizes_[source];
    }
    group_.whole_destinations = group_.whole_destinations && end - group_.first_link.back() == 1;
    group_.destination_tiles.push_back(tile);
    group_.first_link.push_back(end);
  }

  void link_row(Index position, Index length) {
    while (length > 0) {
      int source = 0;
      int sources_per_cut = 1;
      Index index = 0;
      for (int axis = 0; axis < strides_.size(); ++axis) {
        const AxisCuts& cuts = sources_[axis].cuts;
        const Index own = position / strides_[axis] % sources_[axis].extent;
        source *= static_cast<int>(cuts.size());
        if (axis > stepped_axis_) sources_per_cut *= static_cast<int>(cuts.size());
        if (axis == stepped_axis_) index = own;
        if (axis != stepped_axis_) source += cut_at(cuts, own);
      }
      const Index walked = link_along_axis(source, sources_per_cut, index, length);
      position += walked * walked_.back().stride;
      length -= walked;
    }
  }

  /// Follows a row until it leaves the stepped axis, whose first cut is `source`. Returns how far it got.
  Index link_along_axis(int source, int sources_per_cut, Index index, Index length) {
    const auto& [extent, cuts] = sources_[stepped_axis_];
    Index walked = 0;
    for (int cut = cut_at(cuts, index); walked < length && index >= 0 && index < extent;) {
      if (index < cuts[cut].begin || index >= cuts[cut].end) cut = step_ == 1 ? cut + 1 : cut_at(cuts, index);
      const Index room = step_ > 0 ? cuts[cut].end - index : index - cuts[cut].begin + 1;
      const Index run = std::min(length - walked, step_ == 1   ? room
                                                  : step_ == 0 ? length
                                                               : ceil_div(room, std::abs(step_)));
      add_to_link(source + cut * sources_per_cut, run);
      index += run * step_;
      walked += run;
    }
    return walked;
  }

  static int cut_at(const AxisCuts& cuts, Index index) {
    // Most cuts are even.
    const auto count = std::ssize(cuts);
    const auto guess = static_cast<Index>(static_cast<double>(index) * static_cast<double>(count) /
                                          static_cast<double>(cuts.back().end));
    if (guess < count && index >= cuts[guess].begin && index < cuts[guess].end)
      return static_cast<int>(guess);
    return static_cast<int>(std::ranges::upper_bound(cuts, index, {}, &Cut::end) - cuts.begin());
  }

  void add_to_link(int source, Index elements) {
    int& link = link_of_source_[source];
    if (link < group_.first_link.back()) {
      link = static_cast<int>(group_.links.size());
      group_.links.push_back({source, 0});
    }
    group_.links[link].elements += elements;
  }

  std::vector<SourceAxis> sources_;
  std::vector<WalkedAxis> walked_;
  Index offset_;
  Dims strides_;
  int stepped_axis_ = 0;  ///< The source axis along which a row runs, step_ indices at a time.
  Index step_ = 0;
  std::vector<Index> source_sizes_;
  std::vector<int> link_of_source_;
  AxisGroup group_;
};

bool moves(const View& view, Index axis) { return view.shape[axis] > 1 && view.strides[axis] != 0; }

/// Whether the view's axes with strides below `block` stay within one block, so that nothing carries out of
/// it.
bool is_boundary(const View& view, Index block) {
  Index lowest = view.offset % block;
  Index highest = lowest;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (!moves(view, axis) || view.strides[axis] % block == 0) continue;
    (view.strides[axis] < 0 ? lowest : highest) += (view.shape[axis] - 1) * view.strides[axis];
  }
  return lowest >= 0 && highest < block;
}

}  // namespace

double AxisGroup::mean_link() const {
  Index elements = 0;
  for (const Link& link : links) elements += link.elements;
  return links.empty() ? 1 : static_cast<double>(elements) / static_cast<double>(links.size());
}

std::vector<AxisGroup> group_axes(const Grid& source, const View& view, const Grid& destination,
                                  const Box& window) {
  ensure(source.owns(), "data is sent by its owner");
  std::vector<AxisGroup> groups;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (moves(view, axis)) continue;
    WalkedAxis still = walked_axis(view, destination, window, axis, 1);
    still.stride = 0;
    groups.push_back(Linker(source_axes(source, 0, 0), {std::move(still)}, 0).link());
    groups.back().last_view_axis = axis;
    groups.back().broadcast = true;
  }

  const Dims strides = source.shape().strides();
  const Dims order = view.storage_order();
  Index block = source.shape().product();
  for (int from = 0, to = 1; to <= source.rank(); ++to) {
    const Index unit = strides[to - 1];
    if (!is_boundary(view, unit)) continue;
    std::vector<WalkedAxis> walked;
    int last_view_axis = -1;
    for (const Index axis : order) {
      if (!moves(view, axis) || view.strides[axis] % unit != 0 || view.strides[axis] % block == 0) continue;
      last_view_axis = static_cast<int>(axis);
      append(walked, walked_axis(view, destination, window, last_view_axis, unit));
    }
    groups.push_back(
        Linker(source_axes(source, from, to), std::move(walked), view.offset % block / unit).link());
    groups.back().last_view_axis = last_view_axis;
    from = to;
    block = unit;
  }
  return groups;
}

}  // namespace tilesim::memory
