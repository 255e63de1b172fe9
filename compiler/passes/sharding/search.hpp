#pragma once

#include "compiler/passes/sharding/site_graph.hpp"

namespace tilesim::compiler {

struct ShardingChoice {
  Mesh mesh;
  std::vector<SiteCuts> cuts;  ///< By site.
};

/// Divides what the plan's keys say is divided, where its sizes allow that, and all else as is estimated
/// fastest.
ShardingChoice choose_shardings(const SiteGraph& sites, const PlanOptions& plan, const tiles::Target& target);

}  // namespace tilesim::compiler
