#pragma once

#include <string>

#include "base/yaml/document.hpp"

namespace tilesim::frontends {

void check_model_keys(const Field& document);

/// A model file laid over those that it extends: maps merge by key, and layers are appended.
Field read_model_file(const std::string& path);

}  // namespace tilesim::frontends
