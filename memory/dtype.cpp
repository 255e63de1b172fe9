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

constexpr std::array<std::string_view, 8> kNames{"float32", "float16", "bfloat16", "int32",
                                                 "bool",    "int8",    "int4",     "float8"};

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

std::int32_t saturate(double value) {
  using Limits = std::numeric_limits<std::int32_t>;
  return std::isnan(value)
             ? 0
             : static_cast<std::int32_t>(std::clamp<double>(value, Limits::min(), Limits::max()));
}

[[noreturn]] void refuse_values(DType type) {
  refuse("{} is simulated for time and memory only, and has no values", name_of(type));
}

template <typename Wide>
void decode_each(DType type, const std::byte* from, Index count, Wide* to) {
  switch (type) {
    case DType::Float32: return widen<float>(from, count, to);
    case DType::Float16: return widen<Eigen::half>(from, count, to);
    case DType::BFloat16: return widen<Eigen::bfloat16>(from, count, to);
    case DType::Int32: return widen<std::int32_t>(from, count, to);
    case DType::Bool: return widen<std::uint8_t>(from, count, to);
    default: refuse_values(type);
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
    case DType::Int32: return narrow(from, count, to, saturate);
    case DType::Bool:
      return narrow(from, count, to, [](Wide x) { return static_cast<std::uint8_t>(x != 0); });
    default: refuse_values(type);
  }
}

}  // namespace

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
