#include "kernels/product/estimate.hpp"

#include "exchange/mesh.hpp"
#include "exchange/port_load.hpp"

namespace tilesim::kernels {
namespace {

/// To load, round and store one vector of results.
constexpr Index kFinishSlots = 3;
/// Partial sums are shared out in whole words, as Grid::ownership does.
constexpr Index kLeastOwnedElements = 4;

Cycles exchange_cycles(const tiles::Target& target, Index tiles, double bytes, double on_links) {
  if (target.tiles.count == 1) return 0;
  return exchange_time(target.fabric,
                       {static_cast<int>(tiles), bytes / target.fabric.tile_bytes_per_cycle(), on_links})
      .total();
}

/// The busiest link's time when each tile gets so many bytes, the same as `copies` tiles that are `stride`
/// apart.
double link_cycles(const tiles::Target& target, Index tiles, Bytes bytes, Index copies = 1,
                   Index stride = 1) {
  if (!target.fabric.mesh) return 0;
  return target.fabric.mesh->crossing_cycles(
      static_cast<double>(bytes) * static_cast<double>(tiles) / static_cast<double>(copies), tiles, copies,
      stride);
}

}  // namespace

ProductEstimate estimate_product(const Geometry& geometry, const ProductPlan& plan, const Loops& share,
                                 const tiles::Target& target) {
  const tiles::TileSpec& tile = target.tiles;
  const DType partials = plan.method.mode.partials;
  const Index summed_parts = taps_of(plan.parts) * plan.parts[kChannels];
  const Index tiles = outputs_of(plan.parts) * summed_parts;

  const Index height = geometry.reach(0, share[kRows], share[kKernelRows]);
  const Index width = geometry.reach(1, share[kColumns], share[kKernelColumns]);
  const Bytes pixel = bytes_of(geometry.x_type, share[kBatch] * share[kGroups] * share[kChannels]);
  const Bytes x_sent = pixel * std::min(height, geometry.image[0]) * std::min(width, geometry.image[1]);
  const Bytes w = bytes_of(geometry.w_type, weights_of(share));
  const auto saved_by_pairs = [&](Bytes bytes, Index sharers) {
    return target.fabric.pairs_tiles() && sharers % 2 == 0 ? bytes / 2 : 0;
  };
  const Bytes x_saving = saved_by_pairs(x_sent, plan.parts[kFilters]);
  const Bytes w_saving = saved_by_pairs(w, pixels_of(plan.parts));
  // Neighbouring tiles share either x or w, and the tiles that share the other lie further apart.
  const Index filters = plan.parts[kFilters];
  const Index pixels = pixels_of(plan.parts);
  const double x_near =
      link_cycles(target, tiles, x_sent, filters) + link_cycles(target, tiles, w, pixels, filters);
  const double w_near =
      link_cycles(target, tiles, w, pixels) + link_cycles(target, tiles, x_sent, filters, pixels);
  Cycles cycles =
      exchange_cycles(target, tiles, static_cast<double>(x_sent + w - std::max(x_saving, w_saving)),
                      std::min(x_near, w_near));
  cycles += method_cycles(plan.method, share, tile);

  // A message's code is held for the whole run, so the planner pays a cycle for each byte of it.
  const Cycles message_cycles = tile.code.exchange_bytes_per_send + tile.code.exchange_bytes_per_receive;
  const bool leaves_finished = summed_parts == 1 && (tile.matrix.output_stage || partials == geometry.x_type);
  const bool accumulates = plan.turns > 1 && is_summed(plan.serial_loop);
  const Index outputs = outputs_of(share);
  const Bytes sums = bytes_of(leaves_finished && !accumulates ? geometry.x_type : partials, outputs);
  Index owned = outputs;
  Bytes arriving = 0;
  const auto add_stage = [&](Index parts) {
    owned = std::min(owned, round_up(ceil_div(owned, parts), kLeastOwnedElements));
    const Bytes bytes = parts > 1 ? bytes_of(partials, owned * parts) : 0;
    if (parts > 1)
      cycles +=
          exchange_cycles(target, tiles, static_cast<double>(bytes), link_cycles(target, tiles, bytes)) +
          parts * message_cycles;
    const Index vectors = ceil_div(owned, vector_lanes(tile, partials) * tile.vector.workers);
    cycles += summing_cycles(owned, parts, partials, geometry.x_type, tile) +
              slot_cycles(tile, static_cast<double>(vectors * kFinishSlots));
    arriving = std::max(arriving, bytes);
  };
  const Index run = first_stage_run(summed_parts);
  if (run > 1) add_stage(run);
  if (!leaves_finished || accumulates) add_stage(summed_parts / run);
  const Bytes carried = accumulates ? bytes_of(partials, owned) : 0;
  return {cycles * plan.turns, carried + sums + std::max(pixel * height * width + w, arriving + carried),
          x_saving >= w_saving && x_near <= w_near};
}

}  // namespace tilesim::kernels
