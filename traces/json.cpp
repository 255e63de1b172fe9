#include "traces/json.hpp"

#include <nlohmann/json.hpp>

#include "base/file.hpp"

namespace tilesim::traces {

std::string json_text(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

// The parser's own callback could count the depth, but makes it quadratic in the length of a list.
void check_json_depth(std::string_view text) {
  constexpr int kDeepestJson = 100;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == '[' || letter == '{') ++depth;
    if (letter == ']' || letter == '}') --depth;
    if (depth > kDeepestJson) refuse("nested deeper than {} levels", kDeepestJson);
  }
}

std::string read_json_text(const std::string& path, std::int64_t most_bytes) {
  std::string text = read_text_file(path, most_bytes);
  at_place(path, [&] { check_json_depth(text); });
  return text;
}

Json read_json(const std::string& path) {
  try {
    return Json::parse(read_json_text(path, 256 * kMiB));
  } catch (const Json::exception& error) {
    refuse("{}: not valid JSON: {}", path, error.what());
  }
}

}  // namespace tilesim::traces
