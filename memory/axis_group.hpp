#pragma once

#include <vector>

#include "memory/mapping.hpp"
#include "memory/view.hpp"

namespace tilesim::memory {

/// Some axes of a source and the axes of a view that walk them, independent of all others. A slice or
/// transpose pairs single axes; a reshape ties several together.
struct AxisGroup {
  /// The elements that one combination of the source's cuts gives to one combination of the destination's.
  struct Link {
    int source = 0;
    Index elements = 0;
  };

  std::vector<int> source_tiles;       ///< For each combination of cuts, its share of the tile number.
  std::vector<int> destination_tiles;  ///< Only combinations that meet the window.
  std::vector<Link> links;             ///< Ordered by destination.
  std::vector<int> first_link;         ///< For each destination, and one past the end.

  int last_view_axis = -1;         ///< -1 if the view holds these source axes at a fixed index.
  bool broadcast = false;          ///< Has view axes that walk no source axis.
  bool dense = true;               ///< The view steps through the source's elements one by one.
  bool whole_sources = true;       ///< Every link takes all of its source cuts.
  bool whole_destinations = true;  ///< Every link fills its destination cuts.

  double mean_link() const;
};

/// Ordered as the source's axes; groups without source axes come first.
std::vector<AxisGroup> group_axes(const Grid& source, const View& view, const Grid& destination,
                                  const Box& window);

}  // namespace tilesim::memory
