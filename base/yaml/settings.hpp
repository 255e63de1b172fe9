#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/dims.hpp"
#include "base/yaml/document.hpp"

namespace tilesim {

/// The user's --set values: "arch.tiles.count" to "368". A value is YAML text.
using Settings = std::map<std::string, std::string>;

/// Refuses a key that does not start with arch., model., plan., training. or layers.
void check_sections(const Settings& settings);

/// The parsed values of one section, each with the rest of its key: "tiles.count" for "arch".
std::vector<Field> settings_of(const Settings& settings, std::string_view section);

/// "8x224x224x3".
Dims parse_shape(std::string text);

}  // namespace tilesim
