#include "graph/initial_values.hpp"

#include <Random123/philox.h>

#include <cmath>
#include <numbers>
#include <numeric>

namespace tilesim::graph {
namespace {

/// The standard library's distributions differ between its makers, and results may not.
class Draws {
 public:
  Draws(std::uint64_t seed, const std::string& name) {
    std::uint64_t hash = seed;
    for (const unsigned char letter : name) hash = (hash ^ letter) * 0x100000001B3U + 1;
    key_ = {{static_cast<std::uint32_t>(hash), static_cast<std::uint32_t>(hash >> 32)}};
  }

  /// Within (0, 1).
  double uniform() {
    if (used_ == bits_.size()) {
      bits_ = r123::Philox4x32()(counter_.incr(), key_);
      used_ = 0;
    }
    return (bits_[used_++] + 0.5) * 0x1p-32;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  double draw(const Initializer& how) {
    if (how.kind == Initializer::Kind::Constant) return how.a;
    if (how.kind == Initializer::Kind::Uniform) return how.a + (how.b - how.a) * uniform();
    double value = normal();
    while (how.kind == Initializer::Kind::TruncatedNormal && std::abs(value) > 2) value = normal();
    return how.kind == Initializer::Kind::Orthogonal ? value : how.a + how.b * value;
  }

 private:
  r123::Philox4x32::key_type key_{};
  r123::Philox4x32::ctr_type counter_{};
  r123::Philox4x32::ctr_type bits_{};
  std::size_t used_ = bits_.size();
};

/// Makes the rows or the columns, whichever are fewer, orthonormal.
void orthonormalize(std::vector<float>& values, Index columns) {
  const Index rows = std::ssize(values) / columns;
  const Index count = std::min(rows, columns);
  const Index length = std::max(rows, columns);
  std::vector<float> vectors = values;
  for (Index i = 0; i < count; ++i) {
    float* vector = &vectors[i * length];
    for (Index earlier = 0; earlier < i; ++earlier) {
      const float* unit = &vectors[earlier * length];
      const float along = std::transform_reduce(unit, unit + length, vector, 0.0F);
      for (Index j = 0; j < length; ++j) vector[j] -= along * unit[j];
    }
    const float norm = std::sqrt(std::transform_reduce(vector, vector + length, vector, 0.0F));
    for (Index j = 0; j < length; ++j) {
      vector[j] /= norm;
      values[rows <= columns ? i * columns + j : j * columns + i] = vector[j];
    }
  }
}

memory::HostTensor drawn(const TensorInfo& tensor, const Initializer& how, std::uint64_t seed) {
  Draws draws(seed, tensor.name);
  const Dims& shape = tensor.whole_shape();
  std::vector<float> values(shape.product());
  for (float& value : values) value = static_cast<float>(draws.draw(how));
  if (how.kind == Initializer::Kind::Orthogonal && !shape.empty() && !values.empty())
    orthonormalize(values, shape.back());
  return memory::HostTensor::from_floats(tensor.type.dtype, shape, values);
}

}  // namespace

memory::HostTensor initial_value(const TensorInfo& weight, std::uint64_t seed) {
  return weight.value ? weight.value->as(weight.type.dtype) : drawn(weight, weight.initializer, seed);
}

memory::HostTensor drawn_input(const TensorInfo& input, std::uint64_t seed) {
  if (input.value) return input.value->as(input.type.dtype);
  if (memory::is_float(input.type.dtype)) return drawn(input, {Initializer::Kind::Normal, 0, 1}, seed);
  // Storing truncates, and the bound keeps a draw that rounds up within the range.
  const auto limit = static_cast<float>(input.index_limit > 0 ? input.index_limit : 2);
  TensorInfo whole = input;
  whole.type.dtype = memory::DType::Int32;
  return drawn(whole, {Initializer::Kind::Uniform, 0, std::nextafter(limit, 0.0F)}, seed)
      .as(input.type.dtype);
}

}  // namespace tilesim::graph
