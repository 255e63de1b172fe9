#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "exchange/fabric_spec.hpp"

namespace tilesim::exchange {

/// What carries bytes at a router, on each network: the links that leave it, and its tile's ports.
enum class Outlet : std::uint8_t { East, West, South, North, Send, Receive };
inline constexpr int kLinksOfRouter = 4;
inline constexpr int kOutletsOfRouter = 6;

/// What one exchange or one DMA transfer asks of a mesh.
struct MeshLoad {
  std::vector<double> bytes;  ///< For each of the mesh's resources.
  int hops = 0;               ///< Of the longest route.
  double link_cycles = 0;     ///< Of the busiest link.
  double end_cycles = 0;      ///< Of the busiest port or controller.
};

/// Where the routers, the tiles and the memory controllers lie, and how fast each part is. Tiles are numbered
/// row by row. A crossbar may be laid out too: it has places, but no links.
class Mesh {
 public:
  /// Refuses a grid that lacks room for the tiles or the controllers.
  Mesh(const FabricSpec& fabric, int tiles, const memory::MainMemorySpec& main, double clock);

  const FabricSpec& spec() const { return spec_; }
  /// Axis 0 is x.
  int extent(int axis) const { return axis == 0 ? shape_.x : shape_.y; }
  int routers() const { return shape_.x * shape_.y; }
  bool contains(Place place) const;
  std::span<const Place> tiles() const { return tiles_; }
  std::span<const Place> controllers() const { return controllers_; }
  /// The controller that the architecture file puts there, or -1.
  int named_controller_at(Place place) const;

  /// The hops from one coordinate to another; negative if the route falls.
  int way(int network, int axis, int from, int to) const {
    if (spec_.topology != FabricTopology::Torus)
      return spec_.topology == FabricTopology::Mesh ? to - from : 0;
    const int ring = extent(axis);
    const int rising = to >= from ? to - from : to - from + ring;
    if (spec_.one_way) return network == 0 || rising == 0 ? rising : rising - ring;
    // Routes to the far side take turns.
    return 2 * rising < ring + from % 2 ? rising : rising - ring;
  }
  /// Where a link leads; nothing if the router has no such link.
  std::optional<Place> neighbour(int network, Outlet link, Place place) const;

  /// Resources are all that has a rate: outlets, each router's requests to memory, and controllers.
  int resources() const { return static_cast<int>(cycles_per_byte_.size()); }
  int outlet(int network, Outlet kind, Place place) const {
    return (network * kOutletsOfRouter + static_cast<int>(kind)) * routers() + place.y * shape_.x + place.x;
  }
  int requests(Place place) const { return outlet(spec_.networks, Outlet::East, place); }
  int controller(int number) const { return requests({}) + routers() + number; }
  bool is_link(int resource) const {
    return resource < requests({}) && resource / routers() % kOutletsOfRouter < kLinksOfRouter;
  }
  double cycles_per_byte(int resource) const { return cycles_per_byte_[resource]; }

  /// For planning: the busiest link's time when the first `tiles` tiles hold so many bytes evenly, and each
  /// byte goes to `copies` of them that are `stride` apart.
  double crossing_cycles(double bytes, Index tiles, Index copies, Index stride) const;

  /// The load of a pattern, which `route` works out only if it is new. Any thread may ask.
  std::shared_ptr<const MeshLoad> load_of(std::uint64_t pattern,
                                          const std::function<MeshLoad()>& route) const;

 private:
  void place_tiles(int count);
  void place_controllers(const memory::MainMemorySpec& main, double bytes_per_cycle);

  FabricSpec spec_;
  Place shape_;
  int tiles_in_row_ = 0;
  std::vector<Place> tiles_;
  std::vector<Place> controllers_;
  bool controllers_are_named_ = false;
  std::vector<double> cycles_per_byte_;

  mutable std::mutex lock_;
  mutable std::unordered_map<std::uint64_t, std::shared_ptr<const MeshLoad>> loads_;
};

}  // namespace tilesim::exchange
