#include "exchange/fabric.hpp"

namespace tilesim::exchange {

memory::Cells ExchangeFabric::reach(const Placed& variable) {
  const memory::Grid& grid = variable.mapping.grid;
  std::vector<Bytes> sizes;
  for (const Dims& extent : grid.extents())
    sizes.push_back(stored_bytes(variable.layout, variable.dtype, extent));
  memory::Cells cells{grid, variable.dtype, variable.layout, std::vector<std::byte*>(grid.span())};
  for (int tile = 0; tile < grid.span(); ++tile) {
    const int extent = grid.extent_of_tile()[tile];
    if (extent == memory::Grid::kNoCell) continue;
    cells.bytes[tile] = tiles[(variable.mapping.first_tile + tile) % tiles.size()]->bytes(
        variable.addresses[tile], sizes[extent]);
  }
  return cells;
}

void ExchangeFabric::deliver(const Placed& source, const memory::View& view, const Placed& destination,
                             const Box& window) {
  copy_view(reach(source), view, reach(destination), window);
}

}  // namespace tilesim::exchange
