#pragma once

#include <string>

#include "sim/config/architecture.hpp"

namespace tilesim::sim {

/// A key that a fit may move, as a *factor* on what it costs: on a time, or on the inverse of a rate. Cycles
/// are nearly linear in such factors, and one factor serves architectures that start from different values.
class FreeKey {
 public:
  /// `word` is KEY or KEY=LEAST..MOST. Refuses a key that is neither a time nor a rate.
  FreeKey(const std::string& word, tiles::Target target);

  const std::string& name() const { return name_; }
  /// Of the architecture's own value, or of the nearest within the bounds.
  double first_factor() const;
  Range factors() const;
  /// As an architecture file has it.
  std::string value_at(double factor) const;
  /// The same for the ends of a range of factors, the smaller value first.
  std::pair<std::string, std::string> values_between(double least, double most) const {
    return {value_at(is_rate_ ? most : least), value_at(is_rate_ ? least : most)};
  }
  const std::string& first_value() const { return first_value_; }

 private:
  double factor_of(double value) const { return is_rate_ ? scale_ / value : value / scale_; }
  Range read_bounds(const std::string& text, const NumberSlot& slot, double clock) const;

  std::string name_;
  std::string first_value_;
  Unit unit_ = Unit::None;
  bool is_rate_ = false;
  bool is_whole_ = false;
  double first_ = 0;
  double scale_ = 1;
  Range bounds_;
};

}  // namespace tilesim::sim
