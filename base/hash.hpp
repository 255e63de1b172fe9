#pragma once

#include <concepts>
#include <cstdint>

namespace tilesim {

/// Folds a number into a hash that is the same on every host.
template <std::integral Number>
constexpr void mix(std::uint64_t& hash, Number value) {
  hash = (hash + 1 + static_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15U;
  hash ^= hash >> 29;
}

}  // namespace tilesim
