#pragma once

#include <string>

#include "base/yaml/document.hpp"

namespace tilesim::frontends {

/// read_model_file() adds this key: the input that the first layer reads by default, in the file that has
/// that layer. A file that extends it may add inputs.
inline constexpr const char* kFirstInputKey = "first input";

void check_model_keys(const Field& document);

/// A model file laid over those that it extends: maps merge by key, and layers are appended.
Field read_model_file(const std::string& path);

}  // namespace tilesim::frontends
