#pragma once

#include <functional>
#include <span>
#include <vector>

#include "memory/mapping.hpp"
#include "memory/view.hpp"

namespace tilesim::memory {

/// What one tile sends or receives. A message is all that passes from one cell to one other.
struct Flow {
  Index elements = 0;
  Index messages = 0;
};

/// Who has what whom needs, when a view of one grid is copied to a window of another. The lists go by each
/// grid's own tile numbers.
struct Overlap {
  std::vector<Flow> sent;      ///< An element that goes to several copies counts once.
  std::vector<Flow> received;  ///< What the tile already holds is included.
  std::vector<Index> local;    ///< The received elements that the tile already holds.
  bool multicast = false;
  double mean_run = 1;         ///< Elements that lie in a row at both ends.
  double mean_source_run = 1;  ///< The same, at the source alone.
  double mean_destination_run = 1;
  double mean_message = 1;
};

/// Takes time in proportion to the tiles, not to the pairs of them: overlaps factor by axis.
Overlap measure_overlap(const Mapping& source, const View& view, const Mapping& destination,
                        const Box& window, int tile_count);

/// The elements that one tile gives to a delivery.
struct Contribution {
  int tile = 0;
  Index elements = 0;
};

/// Takes the senders of one cell of the destination, and all the tiles that want those same elements.
using DeliveryVisitor =
    std::function<void(std::span<const Contribution> senders, std::span<const int> receivers)>;

/// Lists every message of a copy, by the chip's tile numbers. That takes time in proportion to the messages.
void each_delivery(const Mapping& source, const View& view, const Mapping& destination, const Box& window,
                   int tile_count, const DeliveryVisitor& visit);

}  // namespace tilesim::memory
