#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace tilesim::traces {

using Json = nlohmann::ordered_json;

/// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);

/// The text as a JSON string, quotes included.
std::string json_string(std::string_view text);

/// Refuses a text that is too deep for code that recurses.
void check_json_depth(std::string_view text);

/// A JSON file's text. Refuses one that is too large, or too deep for code that recurses.
std::string read_json_text(const std::string& path, std::int64_t most_bytes);

/// Refuses a file that is missing or is not JSON.
Json read_json(const std::string& path);

}  // namespace tilesim::traces
