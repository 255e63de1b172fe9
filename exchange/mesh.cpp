#include "exchange/mesh.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilesim::exchange {
namespace {

constexpr Bytes kMostRememberedBytes = 96 * kMiB;

/// The coordinates below `extent` that are not spare.
std::vector<int> usable(int extent, const std::vector<int>& spare) {
  std::vector<int> kept(extent);
  std::iota(kept.begin(), kept.end(), 0);
  std::erase_if(kept, [&](int at) { return std::ranges::count(spare, at) > 0; });
  return kept;
}

Place squarest_shape(int tiles, const FabricSpec& fabric) {
  const int columns = static_cast<int>(std::ceil(std::sqrt(tiles)));
  return {columns + static_cast<int>(fabric.spare_columns.size()),
          static_cast<int>(ceil_div(tiles, columns) + std::ssize(fabric.spare_rows))};
}

}  // namespace

Mesh::Mesh(const FabricSpec& fabric, int tiles, const memory::MainMemorySpec& main, double clock)
    : spec_(fabric),
      shape_(fabric.shape.empty() ? squarest_shape(tiles, fabric) : Place{fabric.shape[0], fabric.shape[1]}) {
  spec_.mesh = nullptr;
  place_tiles(tiles);
  place_controllers(main, main.bandwidth / clock);
  cycles_per_byte_.resize(controller(static_cast<int>(controllers_.size())));
  for (int resource = 0; resource < resources(); ++resource) {
    double rate = is_link(resource) ? spec_.link_width() : spec_.bytes_per_cycle;
    if (resource >= requests({})) rate = spec_.dma_bytes_per_cycle;
    if (resource >= controller(0))
      rate = main.achieved_bandwidth() / clock / static_cast<double>(controllers_.size());
    cycles_per_byte_[resource] = rate > 0 ? 1 / rate : 0;
  }
}

void Mesh::place_tiles(int count) {
  const std::vector<int> columns = usable(shape_.x, spec_.spare_columns);
  const std::vector<int> rows = usable(shape_.y, spec_.spare_rows);
  tiles_in_row_ = static_cast<int>(columns.size());
  if (const Index room = std::ssize(columns) * std::ssize(rows); room < count) {
    refuse("exchange.shape [{}, {}] has room for {} tiles{}, and tiles.count is {}", shape_.x, shape_.y, room,
           room < routers() ? " beside its spare rows and columns" : "", count);
  }
  for (const int axis : {0, 1}) {
    for (const int spare : axis == 0 ? spec_.spare_columns : spec_.spare_rows) {
      if (spare < extent(axis)) continue;
      refuse("exchange.spare_{} has {}, which is off the grid of {} x {} routers",
             axis == 0 ? "columns" : "rows", spare, shape_.x, shape_.y);
    }
  }
  for (int tile = 0; tile < count; ++tile)
    tiles_.push_back({columns[tile % tiles_in_row_], rows[tile / tiles_in_row_]});
}

void Mesh::place_controllers(const memory::MainMemorySpec& main, double bytes_per_cycle) {
  controllers_ = main.controllers;
  controllers_are_named_ = !controllers_.empty();
  for (const Place place : controllers_) {
    if (contains(place)) continue;
    refuse("memory.main.controllers has [{}, {}], which is off the grid of {} x {} routers", place.x, place.y,
           shape_.x, shape_.y);
  }
  if (controllers_are_named_) return;
  // One for each link's worth of the bandwidth, as far as the two sides have routers.
  const double wanted = std::ceil(bytes_per_cycle / spec_.link_width() / 2);
  const auto on_side = static_cast<int>(std::min<double>(std::max(wanted, 2.0), shape_.y));
  for (const int x : {0, shape_.x - 1}) {
    for (int at = 0; at < on_side; ++at)
      controllers_.push_back({x, static_cast<int>((2 * Index{at} + 1) * shape_.y / (2 * on_side))});
  }
}

bool Mesh::contains(Place place) const {
  return place.x >= 0 && place.x < shape_.x && place.y >= 0 && place.y < shape_.y;
}

int Mesh::named_controller_at(Place place) const {
  const auto found = std::ranges::find(controllers_, place);
  return controllers_are_named_ && found != controllers_.end()
             ? static_cast<int>(found - controllers_.begin())
             : -1;
}

std::optional<Place> Mesh::neighbour(int network, Outlet link, Place place) const {
  const int axis = link == Outlet::East || link == Outlet::West ? 0 : 1;
  const bool rises = link == Outlet::East || link == Outlet::South;
  int& moving = axis == 0 ? place.x : place.y;
  moving += rises ? 1 : -1;
  if (spec_.topology == FabricTopology::Mesh) return contains(place) ? std::optional(place) : std::nullopt;
  if (extent(axis) == 1 || (spec_.one_way && rises != (network == 0))) return std::nullopt;
  moving = (moving + extent(axis)) % extent(axis);
  return place;
}

double Mesh::crossing_cycles(double bytes, Index tiles, Index copies, Index stride) const {
  const Index width = std::min<Index>(tiles, tiles_in_row_);
  const Index height = ceil_div(tiles, tiles_in_row_);
  const Index reach = (copies - 1) * stride;
  const auto share = [](Index part, Index whole) {
    return static_cast<double>(std::min(part, whole)) / static_cast<double>(whole);
  };
  // The shares of the columns and of the rows in which one byte's receivers lie.
  const double columns =
      share(std::min(copies, tiles_in_row_ / std::gcd<Index>(stride, tiles_in_row_)), width);
  const double rows = share(std::min(copies, reach / tiles_in_row_ + 1), height);
  // Of the trees along a line, the share that uses its busiest link.
  const auto crossing = [&](double covered, Index length) {
    if (length == 1) return 0.0;
    const double beyond = (1 + covered) / 2;
    if (spec_.topology == FabricTopology::Mesh) return beyond * beyond;
    return spec_.one_way ? beyond : beyond * beyond / 2;
  };
  const double along_x = crossing(columns, width);
  const double along_y = crossing(rows, height);
  const double x_first = std::max(along_x / static_cast<double>(height), along_y * columns);
  const double y_first = std::max(along_y / static_cast<double>(width), along_x * rows);
  const double busiest =
      spec_.networks == 1 || x_first == 0 ? x_first : x_first * y_first / (x_first + y_first);
  return bytes * busiest / spec_.link_width();
}

std::shared_ptr<const MeshLoad> Mesh::load_of(std::uint64_t pattern,
                                              const std::function<MeshLoad()>& route) const {
  {
    const std::lock_guard held(lock_);
    if (const auto known = loads_.find(pattern); known != loads_.end()) return known->second;
  }
  auto load = std::make_shared<const MeshLoad>(route());
  const std::lock_guard held(lock_);
  if (std::ssize(loads_) * resources() * Bytes{sizeof(double)} > kMostRememberedBytes) loads_.clear();
  return loads_[pattern] = std::move(load);
}

}  // namespace tilesim::exchange
