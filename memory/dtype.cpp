#include "memory/dtype.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/suggest.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace tilesim::memory {
namespace {

constexpr auto kNames =
    std::to_array<std::string_view>({"float32", "float16", "bfloat16", "int32", "bool", "int8", "int4",
                                     "float8", "uint8", "uint4", "int16", "uint16", "float8_e5m2"});

constexpr std::array<std::pair<std::string_view, DType>, 14> kOtherSpellings{{{"fp32", DType::Float32},
                                                                              {"f32", DType::Float32},
                                                                              {"float", DType::Float32},
                                                                              {"single", DType::Float32},
                                                                              {"fp16", DType::Float16},
                                                                              {"f16", DType::Float16},
                                                                              {"half", DType::Float16},
                                                                              {"bf16", DType::BFloat16},
                                                                              {"i32", DType::Int32},
                                                                              {"int", DType::Int32},
                                                                              {"boolean", DType::Bool},
                                                                              {"i8", DType::Int8},
                                                                              {"i4", DType::Int4},
                                                                              {"fp8", DType::Float8}}};

#if defined(__x86_64__)
constexpr Index kLanes = 8;

__attribute__((target("avx,f16c"))) void widen_vectors(const std::byte* from, Index count, float* to) {
  for (Index i = 0; i < count; i += kLanes) {
    __m128i halves;
    std::memcpy(&halves, from + 2 * i, sizeof halves);
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(halves));
  }
}

__attribute__((target("avx,f16c"))) void narrow_vectors(const float* from, Index count, std::byte* to) {
  for (Index i = 0; i < count; i += kLanes) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(to + 2 * i, &halves, sizeof halves);
  }
}

/// How many of `count` halves the host's vector instructions can convert. Every AVX2 processor has F16C.
Index in_vectors(Index count) { return __builtin_cpu_supports("avx2") ? count - count % kLanes : 0; }
#else
void widen_vectors(const std::byte*, Index, float*) {}
void narrow_vectors(const float*, Index, std::byte*) {}
Index in_vectors(Index) { return 0; }
#endif

template <typename Stored, typename Wide>
void widen(const std::byte* from, Index count, Wide* to) {
  for (Index i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(static_cast<void*>(&value), from + i * sizeof(Stored), sizeof(Stored));
    if constexpr (std::is_arithmetic_v<Stored>) {
      to[i] = static_cast<Wide>(value);
    } else {
      to[i] = static_cast<float>(value);
    }
  }
}

template <typename Wide, typename Round>
void narrow(const Wide* from, Index count, std::byte* to, Round round) {
  for (Index i = 0; i < count; ++i) {
    const auto value = round(from[i]);
    std::memcpy(to + i * sizeof value, &value, sizeof value);
  }
}

template <typename Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  return static_cast<Integer>(std::isnan(value) ? 0
                                                : std::clamp<double>(value, Limits::min(), Limits::max()));
}

/// A sign, an exponent and a mantissa in one byte.
struct SmallFloat {
  int mantissa_bits;
  int least_exponent;  ///< Of a normal number.
  unsigned largest_code;
  bool has_infinity;

  double value_of(std::uint8_t code) const {
    const unsigned magnitude = code & 0x7FU;
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const unsigned steps = magnitude - (static_cast<unsigned>(std::max(exponent - 1, 0)) << mantissa_bits);
    double value = std::ldexp(steps, least_exponent + std::max(exponent - 1, 0) - mantissa_bits);
    if (magnitude > largest_code) value = has_infinity && magnitude == largest_code + 1 ? INFINITY : NAN;
    return code == magnitude ? value : -value;
  }

  std::uint8_t code_of(double value) const {
    if (std::isnan(value)) return 0x7F;
    const double magnitude = std::min(std::abs(value), value_of(largest_code));
    const int exponent = magnitude == 0 ? least_exponent : std::max(std::ilogb(magnitude), least_exponent);
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, mantissa_bits - exponent)));
    return ((exponent - least_exponent) << mantissa_bits) + steps + (std::signbit(value) ? 0x80 : 0);
  }
};

constexpr SmallFloat small_float(DType type) {
  return type == DType::Float8 ? SmallFloat{3, -6, 0x7E, false} : SmallFloat{2, -14, 0x7B, true};
}

int read_nibble(const std::byte* bytes, Index element) {
  return std::to_integer<int>(bytes[element / 2] >> (element % 2 * 4)) & 0xF;
}

void write_nibble(std::byte* bytes, Index element, int value) {
  const Index shift = element % 2 * 4;
  std::byte& byte = bytes[element / 2];
  byte = (byte & ~(std::byte{0xF} << shift)) | (static_cast<std::byte>(value & 0xF) << shift);
}

template <typename Wide>
void decode_each(DType type, const std::byte* from, Index count, Wide* to) {
  switch (type) {
    case DType::Float32: return widen<float>(from, count, to);
    case DType::Float16: return widen<Eigen::half>(from, count, to);
    case DType::BFloat16: return widen<Eigen::bfloat16>(from, count, to);
    case DType::Int32: return widen<std::int32_t>(from, count, to);
    case DType::Bool:
    case DType::UInt8: return widen<std::uint8_t>(from, count, to);
    case DType::Int8: return widen<std::int8_t>(from, count, to);
    case DType::Int16: return widen<std::int16_t>(from, count, to);
    case DType::UInt16: return widen<std::uint16_t>(from, count, to);
    case DType::Int4:
    case DType::UInt4: {
      const int sign = type == DType::Int4 ? 8 : 0;
      for (Index i = 0; i < count; ++i) to[i] = static_cast<Wide>((read_nibble(from, i) ^ sign) - sign);
      return;
    }
    case DType::Float8:
    case DType::Float8E5M2:
      for (Index i = 0; i < count; ++i)
        to[i] = static_cast<Wide>(small_float(type).value_of(std::to_integer<std::uint8_t>(from[i])));
  }
}

template <typename Wide>
void encode_each(DType type, const Wide* from, Index count, std::byte* to) {
  switch (type) {
    case DType::Float32: return narrow(from, count, to, [](Wide x) { return static_cast<float>(x); });
    case DType::Float16:
      return narrow(from, count, to, [](Wide x) { return Eigen::half(static_cast<float>(x)); });
    case DType::BFloat16:
      return narrow(from, count, to, [](Wide x) { return Eigen::bfloat16(static_cast<float>(x)); });
    case DType::Int32: return narrow(from, count, to, saturate<std::int32_t>);
    case DType::Bool:
      return narrow(from, count, to, [](Wide x) { return static_cast<std::uint8_t>(x != 0); });
    case DType::Int8: return narrow(from, count, to, saturate<std::int8_t>);
    case DType::UInt8: return narrow(from, count, to, saturate<std::uint8_t>);
    case DType::Int16: return narrow(from, count, to, saturate<std::int16_t>);
    case DType::UInt16: return narrow(from, count, to, saturate<std::uint16_t>);
    case DType::Int4:
    case DType::UInt4: {
      const int lowest = type == DType::Int4 ? -8 : 0;
      for (Index i = 0; i < count; ++i)
        write_nibble(to, i, std::clamp(saturate<int>(from[i]), lowest, lowest + 15));
      return;
    }
    case DType::Float8:
    case DType::Float8E5M2:
      return narrow(from, count, to, [format = small_float(type)](Wide x) { return format.code_of(x); });
  }
}

}  // namespace

bool is_float(DType type) {
  return type <= DType::BFloat16 || type == DType::Float8 || type == DType::Float8E5M2;
}

ValueRange range_of(DType type) {
  const double count = std::ldexp(1, bits_of(type));
  const auto symmetric = [](double highest) { return ValueRange{-highest, highest}; };
  switch (type) {
    case DType::Float32: return symmetric(std::numeric_limits<float>::max());
    case DType::Float16: return symmetric(static_cast<float>(Eigen::NumTraits<Eigen::half>::highest()));
    case DType::BFloat16: return symmetric(static_cast<float>(Eigen::NumTraits<Eigen::bfloat16>::highest()));
    case DType::Float8:
    case DType::Float8E5M2: return symmetric(small_float(type).value_of(small_float(type).largest_code));
    case DType::Bool: return {0, 1};
    case DType::UInt4:
    case DType::UInt8:
    case DType::UInt16: return {0, count - 1};
    default: return {-count / 2, count / 2 - 1};
  }
}

std::string_view name_of(DType type) { return kNames[static_cast<std::size_t>(type)]; }

DType parse_dtype(std::string_view word) {
  const std::string folded = fold_spelling(word);
  for (const auto& [spelling, type] : kOtherSpellings) {
    if (folded == spelling) return type;
  }
  return static_cast<DType>(choose("data type", word, {kNames.begin(), kNames.end()}));
}

void decode(DType type, const std::byte* from, Index count, float* to) {
  const Index done = type == DType::Float16 ? in_vectors(count) : 0;
  if (done > 0) widen_vectors(from, done, to);
  decode_each(type, from + bytes_of(type, done), count - done, to + done);
}

void decode(DType type, const std::byte* from, Index count, double* to) {
  decode_each(type, from, count, to);
}

void encode(DType type, const float* from, Index count, std::byte* to) {
  const Index done = type == DType::Float16 ? in_vectors(count) : 0;
  if (done > 0) narrow_vectors(from, done, to);
  encode_each(type, from + done, count - done, to + bytes_of(type, done));
}

void encode(DType type, const double* from, Index count, std::byte* to) {
  encode_each(type, from, count, to);
}

void copy_element(DType type, const std::byte* from, Index source, std::byte* to, Index destination) {
  if (bits_of(type) == 4) return write_nibble(to, destination, read_nibble(from, source));
  std::memmove(to + bytes_of(type, destination), from + bytes_of(type, source), bytes_of(type));
}

void round_to(DType type, float* values, Index count) {
  if (type == DType::Float32) return;
  constexpr Index kBlock = 256;
  std::array<std::byte, kBlock * sizeof(float)> stored;
  for (Index done = 0; done < count; done += kBlock) {
    const Index block = std::min(kBlock, count - done);
    encode(type, values + done, block, stored.data());
    decode(type, stored.data(), block, values + done);
  }
}

}  // namespace tilesim::memory
