#include "base/yaml/document.hpp"

#include <algorithm>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace tilesim {
namespace {

[[noreturn]] void reject_form(const Field& field, std::string_view expected) {
  std::string found = "no value";
  if (field.is_text()) found = fmt::format("'{}'", field.text);
  if (field.is_list()) found = "a list";
  if (field.is_map()) found = "a map";
  field.reject(fmt::format("expected {}, found {}", expected, found));
}

template <typename Value>
Value read_field(const Field& field, Value (*parse)(std::string_view)) {
  const std::string& text = field.word();
  return at_place(field.where(), [&] { return parse(text); });
}

}  // namespace

const std::string& Field::word() const {
  if (!is_text()) reject_form(*this, "a word or a number");
  return text;
}

Index Field::integer() const { return read_field(*this, parse_integer); }

double Field::number() const { return read_field(*this, parse_number); }

bool Field::flag() const { return read_field(*this, parse_flag); }

const std::vector<Field>& Field::list() const {
  if (!is_list() && !is_null()) reject_form(*this, "a list");
  return items;
}

const std::vector<Field>& Field::entries() const {
  if (!is_map() && !is_null()) reject_form(*this, "a map of 'key: value'");
  return items;
}

std::vector<std::string> Field::words() const {
  if (is_text()) return {text};
  std::vector<std::string> result;
  for (const Field& item : list()) result.push_back(item.word());
  return result;
}

const Field* Field::find(std::string_view name) const {
  const auto found = std::ranges::find(entries(), name, &Field::key);
  return found == items.end() ? nullptr : &*found;
}

const Field& Field::at(std::string_view name) const {
  const Field* found = find(name);
  if (found == nullptr) reject(fmt::format("the key '{}' is missing", name));
  return *found;
}

void Field::put(Field entry) {
  const auto position = std::ranges::find(entries(), entry.key, &Field::key) - items.cbegin();
  kind = Kind::Map;
  if (position == std::ssize(items)) items.emplace_back();
  items[position] = std::move(entry);
}

void Field::allow_keys(const std::vector<std::string>& names) const {
  for (const Field& entry : entries()) {
    if (std::ranges::find(names, entry.key) != names.end()) continue;
    at_place(entry.place, [&] { refuse_unknown("key", entry.key, names); });
  }
}

std::string Field::where() const {
  // The place of a --set value already ends in its key.
  return place.ends_with(key) ? place : place + ": " + key;
}

void Field::reject(const std::string& reason) const { refuse("{}: {}", where(), reason); }

}  // namespace tilesim
