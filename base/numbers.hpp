#pragma once

#include <cstdint>

#include "base/error.hpp"

namespace tilesim {

using Index = std::int64_t;
using Bytes = std::int64_t;
using Cycles = std::int64_t;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;

/// For a non-negative numerator and a positive denominator.
constexpr Index ceil_div(Index numerator, Index denominator) {
  return (numerator + denominator - 1) / denominator;
}

constexpr Index round_up(Index value, Index grain) { return ceil_div(value, grain) * grain; }

/// The whole cycles that cover a non-negative duration.
constexpr Cycles whole_cycles(double cycles) {
  constexpr double kRoundingNoise = 1e-6;
  const auto truncated = static_cast<Cycles>(cycles);
  return cycles - static_cast<double>(truncated) > kRoundingNoise ? truncated + 1 : truncated;
}

/// The whole cycles that `amount` takes at `per_cycle`.
constexpr Cycles cycles_at(Index amount, double per_cycle) {
  return whole_cycles(static_cast<double>(amount) / per_cycle);
}

inline Index checked_mul(Index a, Index b) {
  Index result = 0;
  if (__builtin_mul_overflow(a, b, &result)) refuse("{} x {} overflows 64 bits", a, b);
  return result;
}

inline Index checked_add(Index a, Index b) {
  Index result = 0;
  if (__builtin_add_overflow(a, b, &result)) refuse("{} + {} overflows 64 bits", a, b);
  return result;
}

}  // namespace tilesim
