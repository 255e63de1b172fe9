#pragma once

#include <string>

namespace tilesim::frontends {

/// docs/supported-ops.md: what each importer takes.
std::string supported_ops_page();

}  // namespace tilesim::frontends
