#include "base/yaml/quantity.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <vector>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace tilesim {
namespace {

struct Symbol {
  std::string text;
  double scale = 1;
};

/// The bare number's unit comes first.
std::vector<Symbol> symbols_of(Unit unit, double clock) {
  switch (unit) {
    case Unit::Size:
      return {{"B", 1},        {"bytes", 1}, {"kB", 1e3},     {"KiB", 0x1p10}, {"MB", 1e6},
              {"MiB", 0x1p20}, {"GB", 1e9},  {"GiB", 0x1p30}, {"TB", 1e12},    {"TiB", 0x1p40}};
    case Unit::Frequency: return {{"Hz", 1}, {"kHz", 1e3}, {"MHz", 1e6}, {"GHz", 1e9}};
    case Unit::Bandwidth:
      return {{"B/s", 1},    {"kB/s", 1e3},     {"KiB/s", 0x1p10},   {"MB/s", 1e6},  {"MiB/s", 0x1p20},
              {"GB/s", 1e9}, {"GiB/s", 0x1p30}, {"Gbit/s", 1e9 / 8}, {"TB/s", 1e12}, {"TiB/s", 0x1p40}};
    case Unit::Time:
      return {{"cycles", 1},       {"cycle", 1},        {"ps", clock / 1e12}, {"ns", clock / 1e9},
              {"us", clock / 1e6}, {"µs", clock / 1e6}, {"ms", clock / 1e3},  {"s", clock}};
    case Unit::BytesPerCycle: return {{"B/cycle", 1}, {"B", 1}};
    case Unit::None: break;
  }
  return {};
}

/// Where the unit starts: at the first letter that is not a number's exponent.
std::size_t unit_start(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789+-.,_eE "), text.size());
}

double scale_of(std::string_view symbol, const std::vector<Symbol>& symbols) {
  const bool could_be_bits = symbol.size() > 1 && std::isupper(static_cast<unsigned char>(symbol[0])) != 0 &&
                             (symbol.ends_with('b') || symbol.ends_with("b/s"));
  if (could_be_bits) refuse("the unit '{}' could mean bits; write B for bytes", symbol);
  std::vector<std::string> names;
  names.reserve(symbols.size());
  for (const Symbol& known : symbols) names.push_back(known.text);
  return symbols[choose("unit", symbol, names)].scale;
}

}  // namespace

double parse_quantity(std::string_view text, Unit unit, double clock) {
  const std::size_t start = unit_start(text);
  if (unit == Unit::None || start == text.size() || start == 0) return parse_number(text);
  const double amount = parse_number(trim(text.substr(0, start)));
  const double value = amount * scale_of(trim(text.substr(start)), symbols_of(unit, clock));
  // "1.1 GHz" and "1.1e9" are the same clock, although 1.1 has no exact binary form.
  constexpr double kRoundingNoise = 1e-15;
  const double whole = std::round(value);
  return std::abs(value - whole) <= kRoundingNoise * std::abs(value) ? whole : value;
}

std::string format_quantity(double value, Unit unit) {
  const std::vector<Symbol> symbols = symbols_of(unit, 1);
  if (symbols.empty()) return fmt::format("{}", value);
  std::string shortest = fmt::format("{} {}", value, symbols.front().text);
  for (const Symbol& symbol : symbols) {
    if (symbol.scale <= 1 || symbol.scale > value) continue;
    const std::string text = fmt::format("{} {}", value / symbol.scale, symbol.text);
    if (text.size() <= shortest.size() && parse_quantity(text, unit) == value) shortest = text;
  }
  return shortest;
}

}  // namespace tilesim
