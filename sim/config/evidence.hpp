#pragma once

#include "base/yaml/document.hpp"
#include "tiles/target.hpp"

namespace tilesim::sim {

/// The `evidence` of an architecture file, or of its nearest base that has any. The base comes first.
std::vector<tiles::Evidence> read_evidence(const std::vector<Field>& documents);

}  // namespace tilesim::sim
