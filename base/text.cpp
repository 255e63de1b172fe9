#include "base/text.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "base/suggest.hpp"

namespace tilesim {
namespace {

std::string plain_digits(std::string_view text) {
  text = trim(text);
  if (text.find(',') != std::string_view::npos) {
    refuse("'{}' has a comma; write a decimal point, and no separator of thousands", text);
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  std::string digits(text);
  std::erase(digits, '_');
  return digits;
}

template <typename Number>
std::optional<Number> read_whole(const std::string& digits) {
  Number value{};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const auto first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

double parse_number(std::string_view text) {
  const auto value = read_whole<double>(plain_digits(text));
  if (!value || !std::isfinite(*value)) refuse("expected a number, found '{}'", text);
  return *value;
}

Index parse_integer(std::string_view text) {
  const std::string digits = plain_digits(text);
  if (const auto exact = read_whole<Index>(digits)) return *exact;
  const auto value = read_whole<double>(digits);
  if (!value || *value != std::floor(*value)) refuse("expected a whole number, found '{}'", text);
  if (std::abs(*value) >= 0x1p63) refuse("{} overflows 64 bits", text);
  return static_cast<Index>(*value);
}

bool parse_flag(std::string_view text) {
  const std::string word = fold_spelling(trim(text));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  refuse("expected true or false, found '{}'", text);
}

std::string format_bytes(Bytes bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; std::abs(amount) >= kKiB; ++unit) amount /= kKiB;
  return fmt::format("{:.4g} {}", amount, kUnits[unit]);
}

}  // namespace tilesim
