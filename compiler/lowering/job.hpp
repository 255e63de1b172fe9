#pragma once

#include "compiler/executable.hpp"

namespace tilesim::compiler {

/// One chip's graph, of primitive ops only, with its host and link ops in place.
struct PlacementJob {
  const Graph& graph;
  const tiles::Target& target;
  const PlanOptions& plan;
  bool keep_addresses = false;
  /// Told the share of the work that is done, which only grows.
  std::function<void(double done)> progress = [](double) {};
  /// The chip may have more tiles than the target that is planned for.
  int chip_tiles = target.tiles.count;
};

}  // namespace tilesim::compiler
