#include "traces/terminal.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/text.hpp"

namespace tilesim::traces {

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter != '\n' && std::iscntrl(letter) != 0; }, '?');
  return shown;
}

std::string grouped(Index value) {
  std::string digits = std::to_string(value);
  for (Index at = std::ssize(digits) - 3; at > (value < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string scaled(double value, std::string_view unit) {
  constexpr std::array kPrefixes{"p", "n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
  std::size_t prefix = 4;
  for (; std::abs(value) >= 999.95 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  // Without a unit, "m" would read as millions.
  for (; !unit.empty() && value != 0 && std::abs(value) < 0.99995 && prefix > 0; --prefix) value *= 1000;
  return std::string(trim(fmt::format("{:.4g} {}{}", value, kPrefixes[prefix], unit)));
}

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string text_table(const std::vector<TextRow>& rows, std::string_view alignment) {
  // One long cell may stick out rather than push its whole column off the screen.
  constexpr std::size_t kWidestColumn = 48;
  std::vector<std::size_t> widths(alignment.size());
  for (const TextRow& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) {
      if (row[at].size() <= kWidestColumn) widths.at(at) = std::max(widths.at(at), row[at].size());
    }
  }
  std::string text;
  for (const TextRow& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string padding(widths.at(at) - std::min(widths.at(at), row[at].size()), ' ');
      line += "  " + (alignment[at] == 'r' ? padding + row[at] : row[at] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace tilesim::traces
