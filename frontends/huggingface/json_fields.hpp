#pragma once

#include "base/yaml/document.hpp"

// JSON as Fields, whose getters name the file and the key in their refusals.
namespace tilesim::frontends {

/// The text must be one object.
Field parse_json_fields(std::string_view text, const std::string& source);
Field read_json_fields(const std::string& path, Bytes limit);

}  // namespace tilesim::frontends
