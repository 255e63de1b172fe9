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
  Bytes bus_bytes = 0;       ///< The same, with short runs counted as whole bursts.
  Bytes tcm_bytes = 0;       ///< Read and written by codelets and copies.
  Index macs = 0;
  Index vector_ops = 0;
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

/// How long the DMA engine takes over one transfer that has main memory to itself.
double dma_cycles(const Target& target, Bytes bus_bytes);

/// How long the chip takes over a step that it does not hand to another engine.
Cycles step_cycles(const StepPrice& price, const Target& target);

}  // namespace tilesim::tiles
