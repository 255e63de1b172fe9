#include "base/yaml/settings.hpp"

#include <algorithm>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace tilesim {

void check_sections(const Settings& settings) {
  const std::vector<std::string> sections{"arch.", "model.", "plan.", "training.", "layers."};
  for (const auto& setting : settings) {
    const std::string& key = setting.first;
    if (std::ranges::any_of(sections, [&](const auto& section) { return key.starts_with(section); }))
      continue;
    if (key.find('.') == std::string::npos)
      refuse("--set {0}: a key starts with its section, as in model.{0}, plan.{0} or arch.{0}", key);
    refuse("--set {}: a key starts with its section; {}", key,
           suggest(key.substr(0, key.find('.')), sections));
  }
}

std::vector<Field> settings_of(const Settings& settings, std::string_view section) {
  const std::string prefix = std::string(section) + ".";
  std::vector<Field> fields;
  for (const auto& [key, value] : settings) {
    if (!key.starts_with(prefix)) continue;
    fields.push_back(parse_value(value, "--set " + key));
    fields.back().key = key.substr(prefix.size());
  }
  return fields;
}

Dims parse_shape(std::string text) {
  std::ranges::replace(text, 'X', 'x');
  const std::vector<std::string> extents = split(text, 'x');
  if (text.find(',') != std::string::npos) refuse("write the sizes as in 8x224x224x3");
  if (extents.size() > kMaxRank) refuse("a tensor may have at most {} axes", kMaxRank);
  Dims shape;
  for (const std::string& extent : extents) {
    shape.push_back(parse_integer(extent));
    if (shape.back() < 0) refuse("the size {} is negative", shape.back());
  }
  return shape;
}

}  // namespace tilesim
