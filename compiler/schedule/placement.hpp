#pragma once

#include "compiler/executable.hpp"

namespace tilesim::compiler {

/// One chip's graph, of primitive ops only, with its host and link ops in place.
struct PlacementJob {
  const Graph& graph;
  const tiles::Target& target;
  const PlanOptions& plan;
  bool keep_addresses = false;
  std::function<void(const std::string& task, double done)> progress;
};

/// The plan's, or else the architecture's. A chip without main memory keeps everything on its tiles.
Placement placement_of(const PlanOptions& plan, const tiles::Target& target);

/// The central pass. It alone chooses each op's variant and each tensor's memory and layout, for the fewest
/// cycles that fit. If nothing fits, the result is the program that comes closest.
Stage place_and_lower(const PlacementJob& asked);

}  // namespace tilesim::compiler
