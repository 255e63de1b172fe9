#include "tiles/liveness.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::tiles {
namespace {

/// Most tiles have cells of the same few sizes, so the codelet is asked once for each combination.
struct VertexClass {
  std::uint64_t key = 0;
  VertexCost cost;
  Bytes bytes = 0;
};

int extent_on(const Variable& variable, int tile, int tile_count) {
  const int own = grid_tile(variable.mapping, tile, tile_count);
  const memory::Grid& grid = variable.mapping.grid;
  const int extent = own < grid.span() ? grid.extent_of_tile()[own] : memory::Grid::kNoCell;
  ensure(extent != memory::Grid::kNoCell, "a codelet's operands lie on its own tile");
  return extent;
}

VertexClass classify(const std::vector<const Variable*>& operands, const ComputeSet& set, int tile,
                     const Target& target) {
  VertexClass result;
  VertexShape shape;
  for (const Variable* variable : operands) {
    const Dims& extent = variable->mapping.grid.extents()[extent_on(*variable, tile, target.tiles.count)];
    (shape.inputs.size() < set.inputs.size() ? shape.inputs : shape.outputs)
        .push_back({variable->dtype, extent});
    result.bytes += stored_bytes(variable->layout, variable->dtype, extent);
  }
  result.cost = set.codelet->cost(shape, target.tiles);
  return result;
}

/// Operands in main memory stream through the first tile's vector unit while its codelet works.
void add_port(Bytes bytes, const Target& target, PricedStep& priced) {
  const double bandwidth = std::min(target.tiles.vector.main_bandwidth, target.main.achieved_bandwidth());
  ensure(bandwidth > 0 && priced.price.tiles_used == 1,
         "a codelet reaches main memory only through its port");
  const Cycles streaming = whole_cycles(static_cast<double>(bytes) / bandwidth * target.clock);
  priced.busy.front() = priced.price.tile_cycles =
      target.main.latency + std::max(priced.price.tile_cycles, streaming);
  priced.price.main_bytes = bytes;
  priced.price.tcm_bytes = std::max<Bytes>(0, priced.price.tcm_bytes - bytes);
}

}  // namespace

PricedStep price_compute_set(const Program& program, const ComputeSet& set, const Target& target) {
  const int tile_count = target.tiles.count;
  std::vector<const Variable*> operands;
  std::vector<const Variable*> distinct;
  Bytes main_bytes = 0;
  for (const auto* ids : {&set.inputs, &set.outputs}) {
    for (const VariableId id : *ids) {
      const Variable& variable = program.variables[id];
      const Variable& stored = program.variables[program.storage_of(id)];
      if (stored.space == memory::Space::Main) main_bytes += cell_bytes(stored).front();
      const auto same_mapping = [&](const Variable* other) { return other->mapping == variable.mapping; };
      if (std::ranges::none_of(distinct, same_mapping)) distinct.push_back(&variable);
      operands.push_back(&variable);
    }
  }

  PricedStep priced{{}, std::vector<Cycles>(tile_count)};
  StepPrice& price = priced.price;
  std::vector<VertexClass> classes;
  const memory::Mapping& lead = program.variables[set.outputs.front()].mapping;
  for (int own = 0; own < lead.grid.span(); ++own) {
    if (lead.grid.extent_of_tile()[own] == memory::Grid::kNoCell) continue;
    const int tile = chip_tile(lead, own, tile_count);
    std::uint64_t key = 0;
    for (const Variable* variable : distinct) {
      key = key * variable->mapping.grid.extents().size() + extent_on(*variable, tile, tile_count);
    }
    auto known = std::ranges::find(classes, key, &VertexClass::key);
    if (known == classes.end()) {
      known = classes.insert(known, classify(operands, set, tile, target));
      known->key = key;
    }
    priced.busy[tile] = std::max<Cycles>(1, known->cost.cycles);
    price.tile_cycles = std::max(price.tile_cycles, known->cost.cycles);
    price.macs += known->cost.macs;
    price.vector_ops += known->cost.vector_ops;
    price.tcm_bytes += known->bytes;
    ++price.tiles_used;
  }
  if (main_bytes > 0) add_port(main_bytes, target, priced);
  return priced;
}

}  // namespace tilesim::tiles
