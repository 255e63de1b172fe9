#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// Int8, Int4 and Float8 stand for quantised data: they have a size and a speed, but no values.
enum class DType : std::uint8_t { Float32, Float16, BFloat16, Int32, Bool, Int8, Int4, Float8 };

constexpr int bits_of(DType type) {
  switch (type) {
    case DType::Float32:
    case DType::Int32: return 32;
    case DType::Float16:
    case DType::BFloat16: return 16;
    case DType::Int4: return 4;
    default: return 8;
  }
}

constexpr Bytes bytes_of(DType type, Index elements = 1) { return (elements * bits_of(type) + 7) / 8; }

/// Whether the type holds real numbers, quantised ones included.
constexpr bool is_float(DType type) { return type != DType::Int32 && type != DType::Bool; }

constexpr bool has_values(DType type) { return type <= DType::Bool; }

std::string_view name_of(DType type);

/// Takes the usual spellings, such as "FP16" and "half"; refuses others.
DType parse_dtype(std::string_view word);

/// Widens `count` stored elements.
void decode(DType type, const std::byte* from, Index count, float* to);
void decode(DType type, const std::byte* from, Index count, double* to);

/// Stores `count` elements. Floats round to nearest even; integers truncate and saturate.
void encode(DType type, const float* from, Index count, std::byte* to);
void encode(DType type, const double* from, Index count, std::byte* to);

/// Rounds each value to the nearest one that `type` holds.
void round_to(DType type, float* values, Index count);

}  // namespace tilesim::memory
