#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/numbers.hpp"

namespace tilesim::memory {

/// Those after Bool are narrow: small integers, or the codes of quantised data. Float8 is E4M3 without
/// infinities. Two 4-bit elements share a byte, of which the first takes the low half.
enum class DType : std::uint8_t {
  Float32,
  Float16,
  BFloat16,
  Int32,
  Bool,
  Int8,
  Int4,
  Float8,
  UInt8,
  UInt4,
  Int16,
  UInt16,
  Float8E5M2,
};

constexpr int bits_of(DType type) {
  switch (type) {
    case DType::Float32:
    case DType::Int32: return 32;
    case DType::Float16:
    case DType::BFloat16:
    case DType::Int16:
    case DType::UInt16: return 16;
    case DType::Int4:
    case DType::UInt4: return 4;
    default: return 8;
  }
}

constexpr Bytes bytes_of(DType type, Index elements = 1) { return (elements * bits_of(type) + 7) / 8; }

bool is_float(DType type);

constexpr bool is_narrow(DType type) { return type > DType::Bool; }

struct ValueRange {
  double lowest = 0;
  double highest = 0;
};

/// Its finite values.
ValueRange range_of(DType type);

std::string_view name_of(DType type);

/// Takes the usual spellings, such as "FP16" and "half"; refuses others.
DType parse_dtype(std::string_view word);

/// Widens `count` stored elements.
void decode(DType type, const std::byte* from, Index count, float* to);
void decode(DType type, const std::byte* from, Index count, double* to);

/// Stores `count` elements. Floats round to nearest even, and integers truncate. Integers and 8-bit floats
/// saturate.
void encode(DType type, const float* from, Index count, std::byte* to);
void encode(DType type, const double* from, Index count, std::byte* to);

/// Copies element number `source` of `from` to element number `destination` of `to`.
void copy_element(DType type, const std::byte* from, Index source, std::byte* to, Index destination);

/// Rounds each value to the nearest one that `type` holds.
void round_to(DType type, float* values, Index count);

}  // namespace tilesim::memory
