#pragma once

#include <string>

#include "base/yaml/document.hpp"

namespace tilesim::sim {

/// By its extension.
bool is_timing_table(const std::string& path);

/// A spreadsheet's CSV, as the measurement file that says the same.
Field read_timing_table(const std::string& path);

}  // namespace tilesim::sim
