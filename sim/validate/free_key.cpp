#include "sim/validate/free_key.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace tilesim::sim {
namespace {

/// Unless the user bounds it, a key stays within this factor of its first value; a time may also reach 0.
constexpr double kWidestFactor = 10;
/// Stands for the size of a time that starts at 0.
constexpr double kTypicalCycles = 100;

bool is_a_rate(const Key& key, Unit unit) {
  return unit == Unit::Frequency || unit == Unit::Bandwidth || unit == Unit::BytesPerCycle ||
         key.name.ends_with("_per_cycle") || key.name.ends_with(".efficiency");
}

}  // namespace

FreeKey::FreeKey(const std::string& word, tiles::Target target) {
  const auto sign = word.find('=');
  name_ = trim(word.substr(0, sign));
  if (name_.starts_with("arch.")) name_.erase(0, name_.find('.') + 1);
  const KeyTable keys = settable_keys(target);
  const NumberSlot& slot = keys.number_at(name_);
  const Key& key = keys.at(name_);
  first_value_ = key.show();
  unit_ = slot.unit;
  is_rate_ = is_a_rate(key, unit_);
  if (!is_rate_ && unit_ != Unit::Time && name_.find("slots") == std::string::npos &&
      !name_.ends_with(".overlap"))
    refuse("only times and rates can be fitted, and '{}' is neither", name_);
  is_whole_ = !std::holds_alternative<double*>(slot.member);
  first_ = slot.get();
  if (is_rate_ && first_ == 0)
    refuse("it is 0 in {}; give it a first value with --set arch.{}=", target.name, name_);
  scale_ = first_ > 0 ? first_ : kTypicalCycles;
  bounds_ = sign != std::string::npos
                ? read_bounds(word.substr(sign + 1), slot, target.clock)
                : Range{std::max(is_rate_ ? scale_ / kWidestFactor : 0, slot.range.least),
                        std::min(scale_ * kWidestFactor, slot.range.most)};
}

Range FreeKey::read_bounds(const std::string& text, const NumberSlot& slot, double clock) const {
  const auto dots = text.find("..");
  if (dots == std::string::npos) refuse("expected bounds as LEAST..MOST, found '{}'", text);
  const auto read = [&](const std::string& number) {
    slot.set(parse_quantity(number, unit_, clock));
    return slot.get();
  };
  const Range bounds{read(text.substr(0, dots)), read(text.substr(dots + 2))};
  if (bounds.least >= bounds.most) refuse("the first bound must be below the second");
  if (is_rate_ && bounds.least == 0) refuse("a rate's bounds must be above 0");
  return bounds;
}

double FreeKey::first_factor() const { return factor_of(std::clamp(first_, bounds_.least, bounds_.most)); }

Range FreeKey::factors() const {
  const double one = factor_of(bounds_.least);
  const double other = factor_of(bounds_.most);
  return {std::min(one, other), std::max(one, other)};
}

std::string FreeKey::value_at(double factor) const {
  double value = is_rate_ ? scale_ / factor : scale_ * factor;
  if (value != first_) value = is_whole_ ? std::round(value) : parse_number(fmt::format("{:.3g}", value));
  return format_quantity(std::clamp(value, bounds_.least, bounds_.most), unit_);
}

}  // namespace tilesim::sim
