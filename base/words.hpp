#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tilesim {

std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");

std::vector<std::string> split(std::string_view text, char separator);

template <typename Value>
std::vector<std::string> keys_of(const std::map<std::string, Value>& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace tilesim
