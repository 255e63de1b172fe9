#include "frontends/huggingface/json_fields.hpp"

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "traces/json.hpp"

namespace tilesim::frontends {
namespace {

/// Every value carries its key and its place, so those count too.
constexpr Bytes kMostFieldBytes = 256 * kMiB;

Field field_of(const nlohmann::json& value, const std::string& key, const std::string& place, Bytes& room) {
  Field field{.key = key, .place = place};
  room -= static_cast<Bytes>(sizeof field + key.size() + place.size());
  if (room < 0) refuse("holds too many values");
  if (value.is_structured()) {
    field.kind = value.is_array() ? Field::Kind::List : Field::Kind::Map;
    const std::string inner = value.is_array() || key.empty() ? place : place + ": " + key;
    for (auto item = value.begin(); item != value.end(); ++item)
      field.items.push_back(field_of(*item, value.is_array() ? key : item.key(), inner, room));
  } else if (!value.is_null()) {
    field.kind = Field::Kind::Text;
    field.text = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return field;
}

}  // namespace

Field parse_json_fields(std::string_view text, const std::string& source) {
  at_place(source, [&] { traces::check_json_depth(text); });
  return at_place(source, [&] {
    try {
      const nlohmann::json document = nlohmann::json::parse(text);
      if (!document.is_object()) refuse("is not a JSON object");
      Bytes room = kMostFieldBytes;
      return field_of(document, "", source, room);
    } catch (const nlohmann::json::exception& error) {
      refuse("not valid JSON: {}", error.what());
    }
  });
}

Field read_json_fields(const std::string& path, Bytes limit) {
  return parse_json_fields(read_text_file(path, limit), path);
}

}  // namespace tilesim::frontends
