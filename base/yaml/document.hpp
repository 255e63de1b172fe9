#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.hpp"

namespace tilesim {

/// A value of a YAML or JSON document, with aliases and merge keys resolved. Numbers stay text, because only
/// their reader knows their type and unit.
struct Field {
  enum class Kind : std::uint8_t { Null, Text, List, Map };
  Kind kind = Kind::Null;
  std::string key;  ///< Its own key; an item of a list has the list's.
  std::string text;
  std::vector<Field> items;  ///< Of a list or a map, in the file's order.
  std::string place;         ///< "model.yaml:12" or "--set plan.stages".

  bool is_null() const { return kind == Kind::Null; }
  bool is_text() const { return kind == Kind::Text; }
  bool is_list() const { return kind == Kind::List; }
  bool is_map() const { return kind == Kind::Map; }

  /// What it counts against limits on the number of values, without its items. Long text counts as several.
  Index weight() const { return 1 + static_cast<Index>(text.size() / sizeof(Field)); }

  // Each of these refuses a value of another form, naming the place and the key.
  const std::string& word() const;
  Index integer() const;
  double number() const;
  bool flag() const;
  /// No value counts as an empty list or map.
  const std::vector<Field>& list() const;
  const std::vector<Field>& entries() const;
  /// A list of words, or one.
  std::vector<std::string> words() const;

  /// Null if the map has no such key.
  const Field* find(std::string_view name) const;
  const Field& at(std::string_view name) const;
  /// Adds an entry to the map, in place of any with the same key.
  void put(Field entry);
  /// Refuses any other key, with the nearest of these.
  void allow_keys(const std::vector<std::string>& names) const;

  /// "model.yaml:12: units".
  std::string where() const;
  [[noreturn]] void reject(const std::string& reason) const;
};

inline constexpr Bytes kLargestDocument = 2 * kMiB;
inline constexpr int kDeepestNesting = 64;
inline constexpr Index kMostDocumentValues = 1'000'000;

/// Parses the text of a file; places are "SOURCE:LINE".
Field parse_document(std::string text, const std::string& source);

/// Parses one value from the command line; all its places are `place`.
Field parse_value(std::string text, const std::string& place);

}  // namespace tilesim
