#pragma once

#include <optional>

#include "base/yaml/files.hpp"

namespace tilesim::frontends {

inline constexpr Shelf kFamilies{"families", "model_type"};

/// A config.json, seen through the file of its family. docs/extending.md explains such files.
class Config {
 public:
  /// `settings` replace keys of the file.
  Config(const std::string& path, const std::vector<Field>& settings);

  /// The keys that the family reads from the file.
  std::vector<std::string> keys() const;
  /// Refuses values that the family does not support.
  void check_supported(bool training) const;

  /// A trait of the family, or else one of those keys. It is a null Field if the family has neither.
  Field at(const std::string& key, Index layer = 0) const;
  bool has(const std::string& key) const { return !at(key).is_null(); }
  /// No value counts as false.
  bool flag(const std::string& key, Index layer = 0) const;
  Index size(const std::string& key) const;
  /// A number above 0; nothing if there is no value.
  std::optional<double> positive(const std::string& key) const;
  /// A key of the file that means the same in every family. Null if it has no value.
  const Field* common(const std::string& key) const;

  /// The checkpoint's name of the module with that role; empty if the family has none.
  std::string module(const std::string& role) const;
  /// What the file's `architectures` adds to the base model.
  const Field& head() const;

 private:
  const Field& section(const std::string& name) const;
  void lay_over(const Field& document);

  Field file_;
  Field family_;
};

}  // namespace tilesim::frontends
