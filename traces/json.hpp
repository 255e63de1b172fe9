#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace tilesim::traces {

using Json = nlohmann::ordered_json;

/// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);

/// The text as a JSON string, quotes included.
std::string json_string(std::string_view text);

/// Refuses a file that is missing or is not JSON.
Json read_json(const std::string& path);

}  // namespace tilesim::traces
