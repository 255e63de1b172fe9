#include "memory/axis_group.hpp"
#include "memory/overlap.hpp"

namespace tilesim::memory {
namespace {

/// Multiplies the groups' links out, one destination cell at a time.
class DeliveryWalk {
 public:
  DeliveryWalk(std::vector<AxisGroup> groups, std::vector<int> copies, int tile_count,
               const DeliveryVisitor& visit)
      : copies_(std::move(copies)), tile_count_(tile_count), visit_(visit) {
    for (AxisGroup& group : groups) {
      // Cells along a broadcast axis want the same elements, as copies do.
      if (group.broadcast)
        copies_ = combine_offsets(copies_, group.destination_tiles);
      else
        groups_.push_back(std::move(group));
    }
    senders_.resize(groups_.size() + 1);
  }

  void run(int first_sender, int first_receiver) {
    senders_.front() = {{first_sender, 1}};
    if (!copies_.empty()) descend(0, first_receiver);
  }

 private:
  int on_chip(int tile) const { return tile < tile_count_ ? tile : tile - tile_count_; }

  void descend(std::size_t level, int receiver) {
    if (level == groups_.size()) return deliver(receiver);
    const AxisGroup& group = groups_[level];
    std::vector<Contribution>& product = senders_[level + 1];
    for (std::size_t cell = 0; cell < group.destination_tiles.size(); ++cell) {
      product.clear();
      for (const Contribution& outer : senders_[level]) {
        for (int link = group.first_link[cell]; link < group.first_link[cell + 1]; ++link) {
          const auto [source, elements] = group.links[link];
          product.push_back({outer.tile + group.source_tiles[source], outer.elements * elements});
        }
      }
      descend(level + 1, receiver + group.destination_tiles[cell]);
    }
  }

  void deliver(int receiver) {
    for (Contribution& sender : senders_.back()) sender.tile = on_chip(sender.tile);
    receivers_.clear();
    for (const int copy : copies_) receivers_.push_back(on_chip(receiver + copy));
    visit_(senders_.back(), receivers_);
  }

  std::vector<AxisGroup> groups_;
  std::vector<int> copies_;
  int tile_count_;
  const DeliveryVisitor& visit_;
  std::vector<std::vector<Contribution>> senders_;  ///< Before each group, and after the last.
  std::vector<int> receivers_;
};

}  // namespace

void each_delivery(const Mapping& source, const View& view, const Mapping& destination, const Box& window,
                   int tile_count, const DeliveryVisitor& visit) {
  DeliveryWalk(group_axes(source.grid, view, destination.grid, window), destination.grid.copies(), tile_count,
               visit)
      .run(source.first_tile + source.grid.copies().front(), destination.first_tile);
}

}  // namespace tilesim::memory
