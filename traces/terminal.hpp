#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.hpp"

// Text for people to read in a terminal.
namespace tilesim::traces {

/// Replaces control characters other than the newline, so that a name cannot steer the terminal.
std::string printable(std::string_view text);

/// "1,234,567".
std::string grouped(Index value);
/// Three or four digits and an SI prefix: "25.6 M", or with the unit "s", "412 us".
std::string scaled(double value, std::string_view unit = {});
/// "12.5%" for 0.125.
std::string percent(double share);

using TextRow = std::vector<std::string>;

/// Indented columns. `alignment` has an 'l' or an 'r' for each.
std::string text_table(const std::vector<TextRow>& rows, std::string_view alignment);

}  // namespace tilesim::traces
