#include "sim/validate/timing_cell.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace tilesim::sim {
namespace {

/// Spaces, also the two that do not break, and Swiss apostrophes.
constexpr std::array<std::string_view, 5> kDigitGaps{" ", "\u00a0", "\u202f", "'", "\u2019"};

struct Numeral {
  std::string digits;  ///< With points and commas.
  std::string rest;    ///< The exponent and the unit.
};

Numeral numeral_of(std::string_view cell) {
  Numeral numeral;
  if (cell.starts_with('+')) cell.remove_prefix(1);
  while (!cell.empty()) {
    const auto* gap =
        std::ranges::find_if(kDigitGaps, [&](std::string_view one) { return cell.starts_with(one); });
    if (gap == kDigitGaps.end() && cell.find_first_of("0123456789.,") != 0) break;
    if (gap == kDigitGaps.end()) numeral.digits += cell.front();
    cell.remove_prefix(gap == kDigitGaps.end() ? 1 : gap->size());
  }
  numeral.rest = cell;
  return numeral;
}

bool has_exponent(const Numeral& numeral) {
  return numeral.rest.find_first_of("eE") == 0 && numeral.rest.find_first_of("+-0123456789") == 1;
}

bool groups_thousands(const std::string& digits, char mark) {
  const std::vector<std::string> groups = split(digits, mark);
  return groups.size() > 1 && !groups[0].empty() && groups[0].size() <= 3 && groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(),
                     [](const std::string& group) { return group.size() == 3; });
}

/// Its last mark, if that can only be a decimal one.
char certain_mark(const Numeral& numeral) {
  const auto last = numeral.digits.find_last_of(".,");
  if (last == std::string::npos) return 0;
  const char mark = numeral.digits[last];
  const bool is_mixed = numeral.digits.find(mark == '.' ? ',' : '.') != std::string::npos;
  return is_mixed || has_exponent(numeral) || !groups_thousands(numeral.digits, mark) ? mark : '\0';
}

char decimal_mark(const Numeral& numeral, const DecimalMarks& marks) {
  if (const char mark = certain_mark(numeral)) return mark;
  const std::string& digits = numeral.digits;
  const auto commas = std::ranges::count(digits, ',');
  const auto points = std::ranges::count(digits, '.');
  if (commas > 1 || points > 1) return commas > 1 ? '.' : ',';
  if (commas == 1 && marks.comma && !marks.point) return ',';
  if (commas == 1 || (points == 1 && marks.comma)) {
    refuse(
        "'{}' is ambiguous: its {} may be a decimal mark or may part thousands; add a 0 at its end, or leave "
        "the mark out",
        digits, commas == 1 ? "comma" : "point");
  }
  return '.';
}

}  // namespace

void DecimalMarks::note(std::string_view cell) {
  const char mark = certain_mark(numeral_of(cell));
  point = point || mark == '.';
  comma = comma || mark == ',';
}

std::string with_plain_number(std::string_view cell, const DecimalMarks& marks) {
  const Numeral numeral = numeral_of(cell);
  if (numeral.digits.find_first_of("0123456789") == std::string::npos) return std::string(cell);
  const char mark = decimal_mark(numeral, marks);
  const char other = mark == '.' ? ',' : '.';
  const auto point = std::min(numeral.digits.find(mark), numeral.digits.size());
  std::string whole = numeral.digits.substr(0, point);
  const std::string fraction = numeral.digits.substr(std::min(point + 1, numeral.digits.size()));
  if (fraction.find_first_of(".,") != std::string::npos ||
      (whole.find(other) != std::string::npos && !groups_thousands(whole, other)))
    refuse("expected a number, found '{}'", cell);
  std::erase(whole, other);
  return whole + (fraction.empty() ? "" : "." + fraction) + numeral.rest;
}

std::optional<double> seconds_in(std::string_view unit) {
  static const std::map<std::string, double> prefixes{
      {"", 1},         {"m", 1e-3}, {"milli", 1e-3}, {"u", 1e-6},  {"\u00b5", 1e-6}, {"\u03bc", 1e-6},
      {"micro", 1e-6}, {"n", 1e-9}, {"nano", 1e-9},  {"p", 1e-12}, {"pico", 1e-12}};
  static const std::map<std::string, double> others{{"cycles", 0},  {"cycle", 0},    {"min", 60},
                                                    {"minute", 60}, {"minutes", 60}, {"h", 3600},
                                                    {"hour", 3600}, {"hours", 3600}};
  const std::string word = fold_spelling(unit);
  if (others.contains(word)) return others.at(word);
  for (const std::string_view second : {"s", "sec", "secs", "second", "seconds"}) {
    if (!word.ends_with(second)) continue;
    const auto prefix = prefixes.find(word.substr(0, word.size() - second.size()));
    if (prefix != prefixes.end()) return prefix->second;
  }
  return std::nullopt;
}

Timing read_timing_cell(std::string_view cell, std::string_view unit, const DecimalMarks& marks) {
  const std::string plain = with_plain_number(cell, marks);
  const auto end = std::min(plain.find_first_not_of("0123456789+-.eE"), plain.size());
  if (end == 0) refuse("expected a time, found '{}'", cell);
  const double amount = parse_number(plain.substr(0, end));
  if (amount <= 0) refuse("a time must be above 0, and this is {}", cell);
  if (end < plain.size()) unit = trim(std::string_view(plain).substr(end));
  if (unit.empty())
    refuse("'{}' has no unit; write one after it, or in the heading, as in 'time (ms)'", cell);
  const std::optional<double> seconds = seconds_in(unit);
  if (!seconds) refuse("'{}' is not a unit of time; use s, ms, us, ns or cycles", unit);
  return *seconds == 0 ? Timing{amount, true} : Timing{amount * *seconds, false};
}

}  // namespace tilesim::sim
