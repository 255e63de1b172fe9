#pragma once

#include "compiler/schedule/options.hpp"

namespace tilesim::compiler {

/// The plan's, or else the architecture's. A chip without main memory keeps everything on its tiles.
Placement placement_of(const PlanOptions& plan, const tiles::Target& target);

/// What the stages of one pipeline share, so that equal layers are planned once.
struct PlanningMemo {
  struct OnTiles {
    Fronts::Memo fronts;
    Options::Memo options;
  };
  std::map<int, OnTiles> by_tile_count;
};

/// The central pass. It alone chooses each op's variant and each tensor's memory and layout, for the fewest
/// cycles that fit. If nothing fits, the result is the program that comes closest.
Stage place_and_lower(const PlacementJob& asked, PlanningMemo& memo);

}  // namespace tilesim::compiler
