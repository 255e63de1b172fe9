#pragma once

#include "base/yaml/settings.hpp"
#include "tiles/target.hpp"

namespace tilesim::sim {

/// Names the parts of `target` that are absent or free only because no file and no setting speaks of them.
std::vector<std::string> notes_on_defaults(const std::vector<Field>& documents, const Settings& settings,
                                           const tiles::Target& target);

}  // namespace tilesim::sim
