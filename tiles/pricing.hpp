#pragma once

#include <vector>

#include "exchange/port_load.hpp"
#include "tiles/program.hpp"
#include "traces/report.hpp"

namespace tilesim::tiles {

/// What one run of a step costs. The chip replays it.
struct StepPrice {
  Cycles tile_cycles = 0;  ///< Of the slowest tile's codelet, or of the copies around an exchange.
  exchange::PortLoad ports;
  int tiles_used = 0;
  Bytes exchange_bytes = 0;  ///< Received from other tiles.
  Bytes main_bytes = 0;      ///< To or from main memory.
  Bytes shared_bytes = 0;    ///< To or from the shared memory.
  Bytes bus_bytes = 0;       ///< Of DMA to either: short runs count as whole bursts, and slow writes as more.
  Bytes tcm_bytes = 0;       ///< Read and written by codelets and copies.
  Index macs = 0;
  Index vector_ops = 0;
  exchange::PortLoad crossing;  ///< What DMA asks of a mesh.
};

/// What a program adds up to on each tile, apart from its variables.
struct TileCosts {
  std::vector<Bytes> vertex_code;
  std::vector<Bytes> vertex_state;
  std::vector<Bytes> control_code;
  std::vector<Bytes> exchange_code;
  std::vector<Cycles> compute_cycles;

  explicit TileCosts(int tiles = 0)
      : vertex_code(tiles),
        vertex_state(tiles),
        control_code(tiles),
        exchange_code(tiles),
        compute_cycles(tiles) {}
};

struct Pricing {
  std::vector<StepPrice> steps;
  TileCosts tiles;
};

Pricing price_program(const Program& program, const Target& target);

/// One run of one step, without what it adds to the tiles.
StepPrice price_step(const Program& program, int step, const Target& target);

/// How long one tile itself works in one run of each step.
traces::TileDetail price_tile(const Program& program, const Target& target, int tile);

/// A DMA transfer that has the memory and the fabric to itself, in cycles.
struct DmaTime {
  double latency = 0;    ///< Of the memory, and of the route to it.
  double at_memory = 0;  ///< For the bytes to pass the memory.
  double moving = 0;     ///< For them to pass the memory and the fabric, side by side.

  double total() const { return latency + moving; }
};
DmaTime dma_time(const Target& target, const StepPrice& price);
inline double dma_cycles(const Target& target, const StepPrice& price) {
  return dma_time(target, price).total();
}
/// The same for a load from main memory that is not yet a step, spread over all tiles.
double dma_cycles(const Target& target, Bytes bus_bytes);

/// How long the chip takes over a step that it does not hand to another engine.
Cycles step_cycles(const StepPrice& price, const Target& target);

}  // namespace tilesim::tiles
