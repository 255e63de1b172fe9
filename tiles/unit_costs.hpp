#pragma once

namespace tilesim::tiles {

/// In picojoules, unless the name says otherwise.
struct EnergyCosts {
  double mac_8 = 0;  ///< One multiply-add, by the bits of its operands.
  double mac_16 = 0;
  double mac_32 = 0;
  double vector_op = 0;
  double tcm_byte = 0;
  double exchange_byte = 0;
  double hop_byte = 0;  ///< Through one router of a mesh and the link after it.
  double shared_byte = 0;
  double main_byte = 0;
  double link_byte = 0;
  double tile_cycle = 0;  ///< Of every tile in every cycle, busy or not.
  double leakage_watts_per_mm2 = 0;
};

/// In square millimetres.
struct AreaCosts {
  double tcm_mib = 0;
  double tile = 0;           ///< Control, without the two units.
  double mac = 0;            ///< For each 16-bit multiply-add that the matrix units make in a cycle.
  double vector_byte = 0;    ///< For each byte that the vector unit takes in a cycle.
  double exchange_byte = 0;  ///< For each byte that a tile sends in a cycle.
  double router_byte = 0;    ///< Of one router, for each byte that a link carries in a cycle.
  double shared_mib = 0;
  double main_gb_per_s = 0;
  double rest = 0;  ///< Once on a chip.
};

}  // namespace tilesim::tiles
