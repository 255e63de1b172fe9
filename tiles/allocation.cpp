#include "tiles/allocation.hpp"

#include "base/interrupt.hpp"
#include "memory/arena.hpp"
#include "tiles/far_allocation.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::tiles {
namespace {

using traces::Category;

/// Up to this many tiles hold equal enough parts of a variable for one address to serve them all.
constexpr int kMostTilesPacked = 8;
/// About a second of the host's time.
constexpr Index kMostMeetingsPacked = 10'000'000;

class Allocator {
 public:
  Allocator(const Program& program, const Target& target, const memory::Packing* packing = nullptr)
      : program_(program),
        target_(target),
        packing_(packing),
        tiles_(target.tiles.count),
        need_(target.tiles.count) {
    result_.lifetimes = find_lifetimes(program);
    result_.addresses.resize(program.variables.size());
    result_.tiles.resize(target.tiles.count);
  }

  Allocation run(const TileCosts& code, bool keep_addresses) {
    load_code(code);
    const std::size_t steps = program_.steps.size();
    std::vector<std::vector<VariableId>> born(steps);
    std::vector<std::vector<VariableId>> dying(steps);
    for (VariableId id = 0; id < std::ssize(program_.variables); ++id) {
      if (!result_.lifetimes[id].is_used() || program_.variables[id].space != memory::Space::Tcm) continue;
      born[result_.lifetimes[id].first].push_back(id);
      if (!program_.variables[id].persistent) dying[result_.lifetimes[id].last].push_back(id);
    }
    for (std::size_t step = 0; step < steps; ++step) {
      check_interrupt();
      // What is released first should lie on top.
      std::ranges::stable_sort(born[step], std::greater(), [&](VariableId id) {
        return std::pair(program_.variables[id].persistent, result_.lifetimes[id].last);
      });
      for (const VariableId id : born[step]) take(id);
      record(static_cast<int>(step));
      for (auto id = dying[step].rbegin(); id != dying[step].rend(); ++id) release(*id);
      for (const VariableId id : dying[step]) settle_addresses(id, keep_addresses);
    }
    for (VariableId id = 0; id < std::ssize(program_.variables); ++id) {
      if (program_.variables[id].persistent) settle_addresses(id, keep_addresses);
    }
    result_.peak_main_bytes =
        allocate_far(program_, result_.lifetimes, memory::Space::Main, result_.addresses);
    result_.peak_shared_bytes =
        allocate_far(program_, result_.lifetimes, memory::Space::Shared, result_.addresses);
    const auto fullest = std::ranges::max_element(result_.tiles, {}, &traces::TileReport::peak_bytes);
    result_.fullest_tile = static_cast<int>(fullest - result_.tiles.begin());
    if (packing_ != nullptr) add_gaps(packing_->top() - fullest->peak_bytes);
    return std::move(result_);
  }

 private:
  struct TileMemory {
    memory::Arena bottom;
    memory::Arena top;
    traces::BytesByCategory live;
  };

  void load_code(const TileCosts& code) {
    for (int tile = 0; tile < target_.tiles.count; ++tile) {
      traces::BytesByCategory& live = tiles_[tile].live;
      live[Category::VertexCode] = code.vertex_code[tile];
      live[Category::VertexState] = code.vertex_state[tile];
      live[Category::ControlCode] = code.control_code[tile];
      live[Category::ExchangeCode] = code.exchange_code[tile];
      live[Category::Stacks] = target_.tiles.code.stack_bytes;
      live[Category::Reserved] = target_.tcm.reserved;
      need_[tile] = round_up(live.total(), target_.tcm.alignment);
      tiles_[tile].bottom.allocate(need_[tile]);
      result_.code_bytes = std::max(result_.code_bytes, need_[tile]);
      live_ += live;
      result_.tiles[tile] = {0, tile, live, need_[tile], 0, code.compute_cycles[tile]};
    }
  }

  /// Activations kept for the backward pass nest like a stack, as weights do.
  bool is_long_lived(VariableId id) const {
    const Lifetime& life = result_.lifetimes[id];
    return program_.variables[id].persistent ||
           program_.steps[life.first].phase != program_.steps[life.last].phase;
  }

  /// Calls `visit` with the grid's tile, the chip's tile and the aligned size of each cell.
  template <typename Visit>
  void each_cell(const Variable& variable, Visit visit) const {
    std::vector<Bytes> sizes = cell_bytes(variable);
    for (Bytes& size : sizes)
      size = round_up(size + offset_of_set(variable, variable.sets - 1), target_.tcm.alignment);
    const std::vector<int>& extents = variable.mapping.grid.extent_of_tile();
    ensure(std::ssize(extents) <= target_.tiles.count, "a grid fits the chip");
    for (int own = 0; own < std::ssize(extents); ++own) {
      if (extents[own] == memory::Grid::kNoCell) continue;
      visit(own, chip_tile(variable.mapping, own, target_.tiles.count), sizes[extents[own]]);
    }
  }

  void take(VariableId id) {
    const Variable& variable = program_.variables[id];
    std::vector<Bytes>& addresses = result_.addresses[id];
    addresses.resize(variable.mapping.grid.span());
    const auto arena = is_long_lived(id) ? &TileMemory::bottom : &TileMemory::top;
    each_cell(variable, [&](int own, int tile, Bytes size) {
      addresses[own] =
          packing_ != nullptr ? packing_->block(id).address : (tiles_[tile].*arena).allocate(size);
      count(tile, variable.category, size);
    });
  }

  void release(VariableId id) {
    const Variable& variable = program_.variables[id];
    const std::vector<Bytes>& addresses = result_.addresses[id];
    const auto arena = is_long_lived(id) ? &TileMemory::bottom : &TileMemory::top;
    each_cell(variable, [&](int own, int tile, Bytes size) {
      if (packing_ == nullptr) (tiles_[tile].*arena).release(addresses[own], size);
      count(tile, variable.category, -size);
    });
  }

  void count(int tile, Category category, Bytes change) {
    TileMemory& memory = tiles_[tile];
    memory.live[category] += change;
    live_[category] += change;
    need_[tile] = packing_ != nullptr ? need_[tile] + change : memory.bottom.top() + memory.top.top();
  }

  void add_gaps(Bytes gaps) {
    for (traces::TileReport& tile : result_.tiles) tile.peak_bytes += gaps;
    for (Bytes& bytes : result_.live_tile_bytes) bytes += gaps;
  }

  void record(int step) {
    Bytes fullest = 0;
    for (int tile = 0; tile < target_.tiles.count; ++tile) {
      fullest = std::max(fullest, need_[tile]);
      traces::TileReport& report = result_.tiles[tile];
      if (need_[tile] <= report.peak_bytes) continue;
      report.peak_bytes = need_[tile];
      report.peak_step = step;
      report.bytes = tiles_[tile].live;
    }
    result_.live.push_back(live_);
    result_.live_tile_bytes.push_back(fullest);
  }

  /// The top arena counts down from the end of the memory.
  void settle_addresses(VariableId id, bool keep) {
    const Variable& variable = program_.variables[id];
    std::vector<Bytes>& addresses = result_.addresses[id];
    if (addresses.empty()) return;
    if (!keep) {
      addresses = std::vector<Bytes>();
    } else if (packing_ == nullptr && !is_long_lived(id)) {
      const Bytes end = target_.tcm.size - target_.tcm.size % target_.tcm.alignment;
      each_cell(variable,
                [&](int own, int /*tile*/, Bytes size) { addresses[own] = end - addresses[own] - size; });
    }
  }

  const Program& program_;
  const Target& target_;
  const memory::Packing* packing_;
  std::vector<TileMemory> tiles_;
  std::vector<Bytes> need_;
  traces::BytesByCategory live_;
  Allocation result_;
};

}  // namespace

Allocation allocate(const Program& program, const TileCosts& code, const Target& target,
                    bool keep_addresses) {
  Allocation in_order = Allocator(program, target).run(code, keep_addresses);
  if (in_order.peak_tile_bytes() <= target.tcm.size || target.tiles.count > kMostTilesPacked) return in_order;
  const std::optional<memory::Packing> packing = pack(program, in_order, target);
  return packing && packing->top() < in_order.peak_tile_bytes()
             ? allocate(program, code, target, keep_addresses, *packing)
             : in_order;
}

std::optional<memory::Packing> pack(const Program& program, const Allocation& allocation,
                                    const Target& target) {
  std::vector<memory::Block> blocks(program.variables.size());
  for (std::size_t id = 0; id < blocks.size(); ++id) {
    const Lifetime& life = allocation.lifetimes[id];
    if (!life.is_used() || program.variables[id].space != memory::Space::Tcm) continue;
    blocks[id] = {life.first, life.last, fullest_cell(program.variables[id], target)};
  }
  const int steps = static_cast<int>(program.steps.size());
  if (count_meetings(blocks, steps) > kMostMeetingsPacked) return std::nullopt;
  return memory::Packing(std::move(blocks), steps, allocation.code_bytes);
}

Allocation allocate(const Program& program, const TileCosts& code, const Target& target, bool keep_addresses,
                    const memory::Packing& packing) {
  return Allocator(program, target, &packing).run(code, keep_addresses);
}

Bytes fullest_cell(const Variable& variable, const Target& target) {
  return round_up(std::ranges::max(cell_bytes(variable)) + offset_of_set(variable, variable.sets - 1),
                  target.tcm.alignment);
}

}  // namespace tilesim::tiles
