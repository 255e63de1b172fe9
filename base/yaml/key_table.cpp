#include "base/yaml/key_table.hpp"

#include <algorithm>
#include <cmath>

#include "base/suggest.hpp"
#include "base/words.hpp"

namespace tilesim {

double NumberSlot::get() const {
  return std::visit([](const auto* value) { return static_cast<double>(*value); }, member);
}

void NumberSlot::set(double value) const {
  if (!(value >= range.least && value <= range.most)) {
    refuse("{} is out of range; it must be from {} to {}", format_quantity(value, unit),
           format_quantity(range.least, unit), format_quantity(range.most, unit));
  }
  if (!std::holds_alternative<double*>(member)) {
    if (unit == Unit::Time) value = static_cast<double>(whole_cycles(value));
    // "0.6 MiB" is a fair way to write a size; "0.6" is a forgotten unit.
    if (unit == Unit::Size && value > kKiB) value = std::round(value);
    if (value != std::floor(value)) refuse("expected a whole number, found {}", format_quantity(value, unit));
  }
  std::visit([&]<typename Number>(Number* slot) { *slot = static_cast<Number>(value); }, member);
}

void KeyTable::number(std::string name, std::variant<int*, Index*, double*> member, Unit unit, Range range,
                      std::string help) {
  const NumberSlot slot{member, unit, range};
  const auto read_number = [slot, clock = clock_](const Field& value) {
    const std::string& written = value.word();
    at_place(value.where(), [&] { slot.set(parse_quantity(written, slot.unit, clock ? *clock : 1)); });
  };
  add({std::move(name), std::move(help), read_number,
       [slot] { return format_quantity(slot.get(), slot.unit); }, slot});
}

void KeyTable::flag(std::string name, bool* member, std::string help) {
  add({std::move(name), std::move(help), [member](const Field& value) { *member = value.flag(); },
       [member] { return *member ? "true" : "false"; }});
}

void KeyTable::text(std::string name, std::string* member, std::string help) {
  add({std::move(name), std::move(help), [member](const Field& value) { *member = value.word(); },
       [member] { return *member; }});
}

void KeyTable::word(std::string name, std::string* member, const std::vector<std::string>& words,
                    std::string help) {
  add({std::move(name), std::move(help),
       [member, words](const Field& value) { *member = words[choose_word(value, words)]; },
       [member] { return *member; }});
}

int KeyTable::choose_word(const Field& value, const std::vector<std::string>& words) {
  const std::string& written = value.word();
  return at_place(value.where(), [&] { return choose("value", written, words); });
}

bool KeyTable::is_default(const Field& value) { return fold_spelling(value.word()) == "default"; }

const Key& KeyTable::at(const std::string& name) const {
  const auto found = std::ranges::find(keys_, name, &Key::name);
  if (found != keys_.end()) return *found;
  std::vector<std::string> names;
  for (const Key& key : keys_) {
    names.push_back(key.name);
    // A misspelt section is nearer to its own name than to any key in it.
    for (auto dot = key.name.find('.'); dot != std::string::npos; dot = key.name.find('.', dot + 1)) {
      names.push_back(key.name.substr(0, dot));
    }
  }
  refuse_unknown("key", name, names);
}

const NumberSlot& KeyTable::number_at(const std::string& name) const {
  const Key& key = at(name);
  if (!key.number) refuse("the key '{}' does not hold a number", name);
  return *key.number;
}

void KeyTable::flatten(const Field& entry, const std::string& name,
                       std::map<std::string, Field>& values) const {
  const std::string section = name + ".";
  if (std::ranges::any_of(keys_, [&](const Key& key) { return key.name.starts_with(section); })) {
    for (const Field& inner : entry.entries()) flatten(inner, section + inner.key, values);
    return;
  }
  Field value = entry;
  value.key = at_place(entry.place, [&] { return at(name).name; });
  if (!values.emplace(name, std::move(value)).second) refuse("{}: duplicate key '{}'", entry.place, name);
}

void KeyTable::read(const std::vector<std::vector<Field>>& sources, const std::vector<std::string>& required,
                    const std::string& place) const {
  std::map<std::string, Field> values;
  for (const std::vector<Field>& source : sources) {
    std::map<std::string, Field> newer;
    for (const Field& entry : source) flatten(entry, entry.key, newer);
    newer.merge(values);
    values = std::move(newer);
  }
  for (const std::string& name : required) {
    if (!values.contains(name)) refuse("{}: the key '{}' is missing", place, name);
  }
  for (const Key& key : keys_) {
    if (const auto found = values.find(key.name); found != values.end()) key.read(found->second);
  }
}

}  // namespace tilesim
