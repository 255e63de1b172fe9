#include "kernels/attention/rotary.hpp"

#include <cmath>

#include "graph/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Cosines and sines as [positions, 2, pairs]. The first half's sines are negated.
Tensors rotary_tables(Tensor like, const Rotation& rotation, const Position& position) {
  Graph& graph = *like.graph;
  const Tensor frequencies = graph.constant(
      HostTensor::from_doubles(DType::Float32, {std::ssize(rotation.frequencies)}, rotation.frequencies));
  const Tensor places = position.moving ? position.moving : iota(graph, like.shape()[1]);
  const double first = position.moving ? 0 : static_cast<double>(position.earlier);
  const Expr angle = (Expr::operand(0) + first) * Expr::operand(2);
  return map(
      "rotary_angles", {reshape(places, {-1, 1, 1}), reshape(iota(graph, 2), {2, 1}), frequencies},
      MapResults{{call(Fn::Cos, angle) * rotation.amplitude, like.dtype()},
                 {call(Fn::Sin, angle) * (Expr::operand(1) * 2 - 1) * rotation.amplitude, like.dtype()}});
}

Tensors build_rotary(const LayerCall& layer) {
  if (layer.integer("start_index") < 0) layer.reject("start_index", "it cannot be negative");
  const Index depth = layer.input().rank() > 0 ? layer.input().shape().back() : 0;
  return rotary(layer.inputs, Rotation::plain(depth, layer.number("max_wavelength")),
                {layer.integer("start_index")});
}

const RegisterLayer kRotaryLayer({
    .name = "rotary",
    .aliases = {"RotaryEmbedding"},
    .summary =
        "Turns the pairs of features (i, i + depth / 2) of [batch, positions, ..., depth] by their position.",
    .parameters = {{"max_wavelength", "10000", "the base of the angles' frequencies"},
                   {"start_index", "0", "the first position"}},
    .build = build_rotary,
});

}  // namespace

Rotation Rotation::plain(Index features, double max_wavelength) {
  constexpr Index kMostFeatures = Index{1} << 16;
  if (!(max_wavelength >= 1)) refuse("the rotary wavelength must be at least 1, not {}", max_wavelength);
  if (features < 2 || features % 2 != 0 || features > kMostFeatures)
    refuse("rotary positions need an even depth from 2 to {}, not {}", kMostFeatures, features);
  Rotation rotation;
  for (Index feature = 0; feature < features; feature += 2)
    rotation.frequencies.push_back(
        std::pow(max_wavelength, -static_cast<double>(feature) / static_cast<double>(features)));
  return rotation;
}

Tensors rotary(const Tensors& tensors, const Rotation& rotation, const Position& position) {
  const Index pairs = std::ssize(rotation.frequencies);
  for (const Tensor x : tensors) {
    if (!is_float(x.dtype()) || x.rank() < 3 || x.shape().back() < 2 * pairs || x.shape().product() == 0)
      refuse("rotary takes floats of [batch, positions, ..., {} or more], not {}", 2 * pairs,
             to_string(x.type()));
  }
  const Tensors tables = rotary_tables(tensors.front(), rotation, position);
  Tensors results;
  for (const Tensor x : tensors) {
    const Index rest = x.shape().back() - 2 * pairs;
    const Tensor part = rest == 0 ? x : slice(x, -1, 0, 2 * pairs);
    const Tensor halves = reshape(part, {x.shape()[0], x.shape()[1], -1, 2, pairs});
    const Tensor turned = reshape(
        map("rotary", {halves, reverse(halves, 3), expand_dims(tables[0], 1), expand_dims(tables[1], 1)},
            Expr::operand(0) * Expr::operand(2) + Expr::operand(1) * Expr::operand(3)),
        part.shape());
    results.push_back(rest == 0 ? turned : concat({turned, slice(x, -1, 2 * pairs, rest)}, -1));
  }
  return results;
}

}  // namespace tilesim::kernels
