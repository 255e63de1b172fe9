#include <cmath>

#include "frontends/import/images.hpp"
#include "kernels/gather/gather.hpp"

namespace tilesim::frontends {
namespace {

using Method = Resampling::Method;

constexpr Index kMostResampledExtent = Index{1} << 20;

/// Where output `position` lies among the `from` inputs.
double source_position(Resampling::Coordinates coordinates, double position, double from, double to,
                       double scale) {
  using enum Resampling::Coordinates;
  if (coordinates == Asymmetric) return position / scale;
  if (coordinates == ShiftedHalfPixel) return (position + 0.5) / scale;
  if (coordinates == SymmetricHalfPixel) return (from - to / scale) / 2 + (position + 0.5) / scale - 0.5;
  if (coordinates != HalfPixel && to == 1) return 0;
  return coordinates == AlignCorners ? position * (from - 1) / (to - 1) : (position + 0.5) / scale - 0.5;
}

double tensorflow_position(Resampling::Coordinates coordinates, Index at, Index from, Index to) {
  using enum Resampling::Coordinates;
  const Index spared = coordinates == AlignCorners && to > 1 ? 1 : 0;
  const float ratio = static_cast<float>(from - spared) / static_cast<float>(to - spared);
  const auto position = static_cast<float>(at);
  if (coordinates == HalfPixel) return (position + 0.5F) * ratio - 0.5F;
  return (coordinates == ShiftedHalfPixel ? position + 0.5F : position) * ratio;
}

/// The first input element that an output at `position` reads.
double first_tap(Method method, double position) {
  // So that a position which is whole, or half, but for rounding, falls on the right side.
  constexpr double kNoise = 1e-9;
  switch (method) {
    case Method::RoundHalfDown: return std::ceil(position - 0.5 - kNoise);
    case Method::RoundHalfUp: return std::floor(position + 0.5 + kNoise);
    case Method::Ceil: return std::ceil(position - kNoise);
    case Method::Cubic: return std::floor(position) - 1;
    default: return std::floor(position + kNoise);
  }
}

double tap_weight(const Resampling& how, double distance) {
  if (how.method != Method::Cubic) return how.method == Method::Linear ? 1 - distance : 1;
  const double a = how.cubic_coefficient;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

bool repeats_each(const std::vector<double>& ids, Index from) {
  const Index count = std::ssize(ids);
  for (Index at = 0; at < count; ++at) {
    if (count % from != 0 || static_cast<Index>(ids[at]) != at / (count / from)) return false;
  }
  return true;
}

}  // namespace

Tensor resample(NodeCall& call, Tensor x, int axis, Index extent, double scale, const Resampling& how) {
  const Index from = x.shape()[axis];
  if (extent == from && scale == 1 && how.coordinates != Resampling::Coordinates::ShiftedHalfPixel) return x;
  if (from == 0 || extent < 1 || extent > kMostResampledExtent || !(scale > 0))
    refuse("cannot resize an axis of {} to {}", from, extent);
  const int taps = how.method == Method::Cubic ? 4 : how.method == Method::Linear ? 2 : 1;
  const auto last = static_cast<double>(from - 1);
  std::vector ids(taps, std::vector<double>(extent));
  std::vector weights = ids;
  for (Index at = 0; at < extent; ++at) {
    const double position = how.as_tensorflow ? tensorflow_position(how.coordinates, at, from, extent)
                                              : source_position(how.coordinates, static_cast<double>(at),
                                                                last + 1, static_cast<double>(extent), scale);
    double sum = 0;
    for (int tap = 0; tap < taps; ++tap) {
      const double id = first_tap(how.method, position) + tap;
      ids[tap][at] = std::clamp(id, 0.0, last);
      sum += weights[tap][at] =
          how.exclude_outside && ids[tap][at] != id ? 0 : tap_weight(how, std::abs(position - id));
    }
    for (int tap = 0; tap < taps; ++tap) weights[tap][at] /= sum;
  }
  if (taps == 1 && repeats_each(ids[0], from)) {
    const Tensor repeated =
        broadcast_to(expand_dims(x, axis + 1), x.shape().inserted(axis + 1, extent / from));
    return reshape(repeated, x.shape().with(axis, extent));
  }
  Tensors operands;
  Expr blend = 0;
  for (int tap = 0; tap < taps; ++tap) {
    operands.push_back(gather(x, call.constant(ids[tap], {extent}, DType::Int32), axis));
    if (taps == 1) return operands[0];
    operands.push_back(
        call.constant(weights[tap], Dims::filled(x.rank(), 1).with(axis, extent), DType::Float32));
    blend = blend + Expr::operand(2 * tap) * Expr::operand(2 * tap + 1);
  }
  return map("resize", operands, blend);
}

}  // namespace tilesim::frontends
