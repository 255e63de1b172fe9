// A mixture of experts with one on each replica. Tokens go to their best expert, as in a Switch Transformer,
// and are dispatched and combined by products with a mask, as in GShard.
#include <cmath>

#include "graph/layer.hpp"
#include "kernels/activations/activations.hpp"
#include "kernels/collectives/collectives.hpp"
#include "kernels/collectives/unshared.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/product/product.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {
namespace {

/// For each token, its place among the `capacity` that each expert has for this replica; -1 if they are
/// taken.
Tensor slots_of(Tensor choice, Index experts, Index capacity) {
  const Tensor chosen = one_hot(choice, experts, DType::Int32);
  const Tensor ahead = reduce(Reduction::Sum, cumsum(chosen, 0, true) * chosen, {1});
  const auto places = static_cast<double>(capacity);
  return map(
      "slot", {choice, ahead},
      select(call(Fn::Less, Expr::operand(1), places), Expr::operand(0) * places + Expr::operand(1), -1));
}

Tensor run_expert(const LayerCall& layer, Tensor tokens) {
  const auto kernel = [&](const std::string& role, Index from, Index to) {
    return unshared(layer.weight(role, {tokens.dtype(), {from, to}}, Initializer::glorot_uniform(from, to)));
  };
  const Index width = tokens.shape()[1];
  const Index units = layer.positive("units");
  const Tensor hidden = activate(matmul(tokens, kernel("kernel_in", width, units)), layer.text("activation"));
  return matmul(hidden, kernel("kernel_out", units, width));
}

Tensors build_experts(const LayerCall& layer) {
  const Tensor input = layer.input();
  if (input.rank() < 2 || !is_float(input.dtype()) || input.shape().product() == 0)
    refuse("needs floats with an axis of tokens and one of features, not {}", to_string(input.type()));
  const Index width = input.shape().back();
  const Tensor x = reshape(input, {-1, width});
  const Index experts = layer.plan->replicas;
  const double factor = layer.number("capacity_factor");
  if (!(factor > 0)) layer.reject("capacity_factor", "must be above 0");
  const auto tokens = static_cast<double>(x.shape()[0]);
  const auto capacity =
      static_cast<Index>(std::ceil(std::min(tokens, factor * tokens / static_cast<double>(experts))));

  const Tensor router =
      layer.weight("router", {x.dtype(), {width, experts}}, Initializer::glorot_uniform(width, experts));
  const Tensor shares = softmax(matmul(x, router));
  const Tensor slots = slots_of(argmax(stop_gradient(shares), 1), experts, capacity);
  const Tensor mask = one_hot(slots, experts * capacity, x.dtype());
  const auto swap = [&](Tensor rows) { return all_to_all(rows, 0, 0, experts, {layer.plan->replicas}); };
  const Tensor results = swap(run_expert(layer, swap(matmul(mask, x, true))));
  return {reshape(matmul(mask, results) * reduce(Reduction::Max, shares, {1}, true), input.shape())};
}

const RegisterLayer kExpertsLayer({
    .name = "mixture_of_experts",
    .summary = "One expert of two dense layers on each replica; all_to_all takes each token to its best one.",
    .parameters = {{"units", "", "an expert's hidden width"},
                   {"activation", "relu", "between its layers"},
                   {"capacity_factor", "1",
                    "an expert's room, over an even share; a token beyond it gives zeros"}},
    .build = build_experts,
});

}  // namespace
}  // namespace tilesim::kernels
