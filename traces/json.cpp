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

Json read_json(const std::string& path) {
  constexpr int kDeepestJson = 128;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepestJson) refuse("{}: nested deeper than {} levels", path, kDeepestJson);
    return true;
  };
  try {
    return Json::parse(read_file(path, 256 * kMiB), limit_depth);
  } catch (const Json::exception& error) {
    refuse("{}: not valid JSON: {}", path, error.what());
  }
}

}  // namespace tilesim::traces
