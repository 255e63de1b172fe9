#include "sim/compiler/placement/placement.hpp"

#include "sim/compiler/placement/on_tiles.hpp"

namespace tilesim::sim {

Stage place_and_lower(const PlacementJob& job) {
  Fronts fronts(job);
  return place_on_tiles(job, fronts);
}

}  // namespace tilesim::sim
