#pragma once

#include <vector>

#include "base/numbers.hpp"

namespace tilesim::exchange {

enum class TopologyKind { Ring, Line, Ladder, Torus, Mesh };

/// One direction of one link.
struct Wire {
  double bandwidth = 0;  ///< Bytes per second.
  Cycles latency = 0;
};

/// How chips are joined. A bandwidth of 0 means that they are not.
struct LinkSpec {
  TopologyKind topology = TopologyKind::Ring;
  int axes = 2;              ///< Of a torus or a mesh.
  std::vector<Index> shape;  ///< Of a torus or a mesh; empty for the one nearest to a cube.
  int wrap_from = 0;  ///< A torus or a ladder closes the axes of at least this length; 0: a ladder none.
  Wire wire;
  Wire rung;                    ///< Along the first of several axes; a member that is 0 is as in `wire`.
  Cycles setup = 0;             ///< From when both ends of a transfer are ready to its first byte.
  int rack_chips = 0;           ///< Beyond so many chips the topology repeats, in a ring of racks; 0: never.
  Wire rack;                    ///< From a chip to its counterpart in the next rack.
  Cycles collective_setup = 0;  ///< To start a collective, once its members have met.
  Cycles rack_barrier = 0;      ///< What each rack after the first adds to that meeting.
  bool engine = false;          ///< Whether a chip runs collectives without its tiles.
  Wire host;                    ///< From the host to one chip.
};

/// Which chip runs each copy of each program. The shards of a stage are neighbours, and then a replica's
/// stages.
struct ChipOrder {
  int programs = 1;
  int shards = 1;

  int chip(int copy, int program) const {
    return (copy / shards * programs + program) * shards + copy % shards;
  }
  int copy_on(int chip) const { return chip / (shards * programs) * shards + chip % shards; }
  int program_on(int chip) const { return chip / shards % programs; }
};

}  // namespace tilesim::exchange
