#pragma once

#include "sim/frontends/load.hpp"

namespace tilesim::sim {

/// Reads tilesim's own model format, which docs/model-format.md describes.
Model load_yaml_model(const std::string& path, const LoadOptions& options);

}  // namespace tilesim::sim
