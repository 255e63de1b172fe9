#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tilesim {

/// What a number measures. A bare number is bytes, hertz, bytes per second or cycles.
enum class Unit : std::uint8_t { None, Size, Frequency, Bandwidth, Time, BytesPerCycle };

/// "624 KiB", "1.33GHz", "64 GB/s", "150 ns". Seconds become cycles of `clock`.
double parse_quantity(std::string_view text, Unit unit, double clock = 1);

/// The shortest form that parse_quantity reads back exactly.
std::string format_quantity(double value, Unit unit);

}  // namespace tilesim
