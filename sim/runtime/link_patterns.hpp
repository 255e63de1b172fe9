#pragma once

#include "compiler/executable.hpp"
#include "exchange/shared_network.hpp"

namespace tilesim::sim {

/// Between which chips the programs' sends go.
struct LinkPatterns {
  std::vector<exchange::SharedNetwork::Pairs> patterns;
  std::unordered_map<const void*, int> pattern_of;  ///< By LinkEnd.
};

/// Nothing unless the chips of each program are alike: every one of them takes part in every transfer.
std::optional<LinkPatterns> find_link_patterns(const compiler::Executable& executable,
                                               const exchange::ChipOrder& order);

}  // namespace tilesim::sim
