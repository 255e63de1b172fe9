#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim {

/// Decimal numbers as people write them: "1.33e9", "+4", "1_000", ".5". Refuses anything else, a decimal
/// comma too.
double parse_number(std::string_view text);
/// The same forms, for a whole number: "1e3" and "4.0" are; "010" is ten.
Index parse_integer(std::string_view text);
/// true, yes, on, false, no or off, in any letter case.
bool parse_flag(std::string_view text);

std::string_view trim(std::string_view text);

/// "624 KiB".
std::string format_bytes(Bytes bytes);

}  // namespace tilesim
