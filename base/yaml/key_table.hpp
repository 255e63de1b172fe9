#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/yaml/document.hpp"
#include "base/yaml/quantity.hpp"

namespace tilesim {

/// Both ends are allowed.
struct Range {
  double least = 0;
  double most = 0;
};

/// A numeric member of a struct, with the values that it may take.
struct NumberSlot {
  std::variant<int*, Index*, double*> member;
  Unit unit = Unit::None;
  Range range;

  double get() const;
  /// Refuses a value out of range. A whole-number member rounds a time up, and refuses other fractions.
  void set(double value) const;
};

/// One key of a file, bound to the member that holds its value.
struct Key {
  std::string name;  ///< Dotted: "memory.tcm.size".
  std::string help;
  std::function<void(const Field&)> read;
  std::function<std::string()> show;  ///< The current value as YAML.
  std::optional<NumberSlot> number;
};

/// The keys of one struct. It points into that struct, which must outlive it.
class KeyTable {
 public:
  /// `clock` converts times in seconds to cycles. Keys are read in the table's order, so its key comes first.
  explicit KeyTable(const double* clock = nullptr) : clock_(clock) {}

  void add(Key key) { keys_.push_back(std::move(key)); }
  void number(std::string name, std::variant<int*, Index*, double*> member, Unit unit, Range range,
              std::string help);
  void flag(std::string name, bool* member, std::string help);
  void text(std::string name, std::string* member, std::string help);
  void word(std::string name, std::string* member, const std::vector<std::string>& words, std::string help);
  /// `words` are in the order of the enumeration.
  template <typename Enum>
  void choice(std::string name, Enum* member, const std::vector<std::string>& words, std::string help) {
    add({std::move(name), std::move(help),
         [=](const Field& value) { *member = static_cast<Enum>(choose_word(value, words)); },
         [=] { return words[static_cast<std::size_t>(*member)]; }});
  }
  /// Its word for no value is "default".
  template <typename Enum>
  void choice(std::string name, std::optional<Enum>* member, const std::vector<std::string>& words,
              std::string help) {
    add({std::move(name), std::move(help),
         [=](const Field& value) {
           member->reset();
           if (!is_default(value)) *member = static_cast<Enum>(choose_word(value, words));
         },
         [=] { return *member ? words[static_cast<std::size_t>(**member)] : "default"; }});
  }

  /// Reads the entries of several sources, nested or dotted; a later source wins. Refuses an unknown key, and
  /// a `required` one that no source has, at `place`.
  void read(const std::vector<std::vector<Field>>& sources, const std::vector<std::string>& required = {},
            const std::string& place = {}) const;

  const std::vector<Key>& keys() const { return keys_; }
  /// Refuses an unknown name, with the nearest known one.
  const Key& at(const std::string& name) const;
  /// Also refuses a key that holds no number.
  const NumberSlot& number_at(const std::string& name) const;

  static int choose_word(const Field& value, const std::vector<std::string>& words);
  static bool is_default(const Field& value);

 private:
  void flatten(const Field& entry, const std::string& name, std::map<std::string, Field>& values) const;

  const double* clock_;
  std::vector<Key> keys_;
};

}  // namespace tilesim
