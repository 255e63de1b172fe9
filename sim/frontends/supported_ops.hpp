#pragma once

#include <string>

namespace tilesim::sim {

/// docs/supported-ops.md: what each importer takes.
std::string supported_ops_page();

}  // namespace tilesim::sim
