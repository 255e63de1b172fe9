#include "memory/overlap.hpp"

#include <bit>
#include <functional>
#include <unordered_map>

#include "base/hash.hpp"
#include "memory/axis_group.hpp"

namespace tilesim::memory {
namespace {

/// A cell, or the part of one that some groups decide. `choices` packs the cell's place in each group.
struct CellFlow {
  int tile = 0;
  std::uint64_t choices = 0;
  Flow flow{1, 1};
};

/// Where one group's place lies within CellFlow::choices.
struct Field {
  int shift = 0;
  std::uint64_t mask = 0;

  int of(std::uint64_t choices) const { return static_cast<int>(choices >> shift & mask); }
};

/// One end of a transfer: the product of every group's cells.
class End {
 public:
  void multiply(const std::vector<int>& tiles, const std::vector<Flow>& flows) {
    const int bits = static_cast<int>(std::bit_width(std::max<std::size_t>(tiles.size(), 1) - 1));
    fields_.push_back({used_bits_, (std::uint64_t{1} << bits) - 1});
    std::vector<CellFlow> product;
    product.reserve(cells_.size() * tiles.size());
    for (const CellFlow& outer : cells_) {
      for (std::size_t choice = 0; choice < tiles.size(); ++choice) {
        if (flows[choice].elements == 0) continue;
        const Flow flow{outer.flow.elements * flows[choice].elements,
                        outer.flow.messages * flows[choice].messages};
        product.push_back({outer.tile + tiles[choice], outer.choices | choice << used_bits_, flow});
      }
    }
    cells_ = std::move(product);
    used_bits_ += bits;
  }

  const std::vector<CellFlow>& cells() const { return cells_; }
  int choice(const CellFlow& cell, std::size_t group) const { return fields_[group].of(cell.choices); }

 private:
  std::vector<CellFlow> cells_ = std::vector<CellFlow>(1);
  std::vector<Field> fields_;
  int used_bits_ = 0;
};

void add_group(const AxisGroup& group, End& senders, End& receivers) {
  std::vector<Flow> sent(group.source_tiles.size());
  std::vector<Flow> received(group.destination_tiles.size());
  for (std::size_t destination = 0; destination < received.size(); ++destination) {
    for (int link = group.first_link[destination]; link < group.first_link[destination + 1]; ++link) {
      const auto [source, elements] = group.links[link];
      received[destination].elements += elements;
      ++received[destination].messages;
      sent[source] =
          group.broadcast ? Flow{1, 1} : Flow{sent[source].elements + elements, sent[source].messages + 1};
    }
  }
  senders.multiply(group.source_tiles, sent);
  receivers.multiply(group.destination_tiles, received);
}

Index linked_elements(const AxisGroup& group, int source, int destination) {
  for (int link = group.first_link[destination]; link < group.first_link[destination + 1]; ++link) {
    if (group.links[link].source == source) return group.links[link].elements;
  }
  return 0;
}

/// Runs grow from the innermost axis outwards, for as long as the axes inside are whole.
template <typename IsWhole, typename Follows>
double run_length(const std::vector<const AxisGroup*>& innermost_first, IsWhole is_whole, Follows follows) {
  double run = 1;
  for (const AxisGroup* group : innermost_first) {
    if (!follows(*group)) break;
    run *= group->mean_link();
    if (!is_whole(*group)) break;
  }
  return run;
}

void measure_runs(const std::vector<AxisGroup>& groups, const View& view, Overlap& overlap) {
  std::vector<const AxisGroup*> by_source;
  std::vector<const AxisGroup*> by_destination;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    overlap.mean_message *= group->mean_link();
    if (!group->broadcast) by_source.push_back(&*group);
    if (group->last_view_axis >= 0) by_destination.push_back(&*group);
  }
  std::ranges::sort(by_destination, std::greater(), &AxisGroup::last_view_axis);
  overlap.mean_source_run = run_length(
      by_source, [](const AxisGroup& group) { return group.whole_sources; },
      [&](const AxisGroup& group) {
        return group.dense || std::abs(view.strides[group.last_view_axis]) == 1;
      });
  overlap.mean_destination_run = run_length(
      by_destination, [](const AxisGroup& group) { return group.whole_destinations; },
      [](const AxisGroup&) { return true; });
  const auto moving =
      std::ranges::find_if(by_destination, [](const AxisGroup* group) { return group->mean_link() > 1; });
  const auto stored =
      std::ranges::find_if(by_source, [](const AxisGroup* group) { return group->mean_link() > 1; });
  const bool same_inner_axis =
      moving != by_destination.end() && stored != by_source.end() && *moving == *stored;
  overlap.mean_run = same_inner_axis ? std::min(overlap.mean_source_run, overlap.mean_destination_run) : 1;
}

Overlap measure_anew(const Mapping& source, const View& view, const Mapping& destination, const Box& window,
                     int tile_count) {
  const std::vector<AxisGroup> groups = group_axes(source.grid, view, destination.grid, window);
  Overlap overlap{std::vector<Flow>(source.grid.span()), std::vector<Flow>(destination.grid.span()),
                  std::vector<Index>(destination.grid.span())};
  End senders;
  End receivers;
  overlap.multicast = destination.grid.copies().size() > 1;
  for (const AxisGroup& group : groups) {
    add_group(group, senders, receivers);
    overlap.multicast = overlap.multicast || (group.broadcast && group.destination_tiles.size() > 1);
  }
  if (receivers.cells().empty()) return overlap;
  measure_runs(groups, view, overlap);

  std::vector<const CellFlow*> sender_of_tile(source.grid.span());
  for (const CellFlow& cell : senders.cells()) {
    const int tile = cell.tile + source.grid.copies().front();
    overlap.sent[tile] = cell.flow;
    sender_of_tile[tile] = &cell;
  }
  const int shift = (destination.first_tile - source.first_tile + tile_count) % tile_count;
  for (const int copy : destination.grid.copies()) {
    for (const CellFlow& cell : receivers.cells()) {
      const int tile = copy + cell.tile;
      overlap.received[tile] = cell.flow;
      const int own = tile + shift < tile_count ? tile + shift : tile + shift - tile_count;
      if (own >= source.grid.span() || sender_of_tile[own] == nullptr) continue;
      Index local = 1;
      for (std::size_t group = groups.size(); group-- > 0 && local > 0;) {
        local *= linked_elements(groups[group], senders.choice(*sender_of_tile[own], group),
                                 receivers.choice(cell, group));
      }
      overlap.local[tile] = local;
    }
  }
  return overlap;
}

}  // namespace

Overlap measure_overlap(const Mapping& source, const View& view, const Mapping& destination,
                        const Box& window, int tile_count) {
  // Equal layers, and further attempts at one program, ask for the same. Small grids are quicker measured.
  constexpr int kLeastTilesRemembered = 128;
  constexpr Index kMostTilesRemembered = 3'000'000;
  const int tiles = source.grid.span() + destination.grid.span();
  if (tiles < kLeastTilesRemembered) return measure_anew(source, view, destination, window, tile_count);
  thread_local std::unordered_map<std::uint64_t, Overlap> known;
  thread_local Index tiles_known = 0;
  std::uint64_t key = source.grid.hash();
  mix(key, destination.grid.hash());
  for (const Index number :
       {view.offset, Index{destination.first_tile - source.first_tile}, Index{tile_count}})
    mix(key, number);
  for (const Dims* numbers : {&view.shape, &view.strides, &window.origin, &window.extent}) {
    for (const Index number : *numbers) mix(key, number);
  }
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if ((tiles_known += tiles) > kMostTilesRemembered) {
    known.clear();
    tiles_known = tiles;
  }
  return known.emplace(key, measure_anew(source, view, destination, window, tile_count)).first->second;
}

}  // namespace tilesim::memory
