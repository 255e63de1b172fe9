#include <cmath>

#include "graph/layer.hpp"
#include "kernels/attention/attention.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// Cosines and sines as [positions, 2, pairs]. The first half's sines are negated.
Tensors rotary_tables(Tensor like, double max_wavelength, Index first_position) {
  Graph& graph = *like.graph;
  const Index pairs = like.shape().back() / 2;
  const Expr frequency =
      call(Fn::Exp, Expr::operand(2) * (-std::log(max_wavelength) / static_cast<double>(pairs)));
  const Expr angle = (Expr::operand(0) + static_cast<double>(first_position)) * frequency;
  return map("rotary_angles",
             {reshape(iota(graph, like.shape()[1]), {-1, 1, 1}), reshape(iota(graph, 2), {2, 1}),
              iota(graph, pairs)},
             MapResults{{call(Fn::Cos, angle), like.dtype()},
                        {call(Fn::Sin, angle) * (Expr::operand(1) * 2 - 1), like.dtype()}});
}

const RegisterLayer kRotaryLayer({
    .name = "rotary",
    .aliases = {"RotaryEmbedding"},
    .summary =
        "Turns the pairs of features (i, i + depth / 2) of [batch, positions, ..., depth] by their position.",
    .parameters = {{"max_wavelength", "10000", "the base of the angles' frequencies"},
                   {"start_index", "0", "the first position"}},
    .build =
        [](const LayerCall& layer) {
          if (layer.integer("start_index") < 0) layer.reject("start_index", "it cannot be negative");
          return rotary(layer.inputs, layer.number("max_wavelength"), layer.integer("start_index"));
        },
});

}  // namespace

Tensors rotary(const Tensors& tensors, double max_wavelength, Index first_position) {
  if (!(max_wavelength >= 1)) refuse("the rotary wavelength must be at least 1, not {}", max_wavelength);
  for (const Tensor x : tensors) {
    if (!is_float(x.dtype()) || x.rank() < 3 || x.shape().back() % 2 != 0 || x.shape().product() == 0)
      refuse("rotary takes floats of [batch, positions, ..., an even depth], not {}", to_string(x.type()));
  }
  const Tensors tables = rotary_tables(tensors.front(), max_wavelength, first_position);
  Tensors turned;
  for (const Tensor x : tensors) {
    const Index pairs = x.shape().back() / 2;
    const Tensor halves = reshape(x, {x.shape()[0], x.shape()[1], -1, 2, pairs});
    const Tensor y =
        map("rotary", {halves, reverse(halves, 3), expand_dims(tables[0], 1), expand_dims(tables[1], 1)},
            Expr::operand(0) * Expr::operand(2) + Expr::operand(1) * Expr::operand(3));
    turned.push_back(reshape(y, x.shape()));
  }
  return turned;
}

}  // namespace tilesim::kernels
