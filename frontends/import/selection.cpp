#include "frontends/import/selection.hpp"

#include <limits>

#include "frontends/import/indexing.hpp"
#include "kernels/gather/slices.hpp"
#include "kernels/reduce/reduce.hpp"

namespace tilesim::frontends {
namespace {

/// Each is a pass of its own.
constexpr Index kMostTopElements = 1024;

constexpr double kNoBound = std::numeric_limits<double>::infinity();

/// x is [rows, columns], the ids [n] and the updates [n, columns].
Tensor scatter_rows(Tensor x, Tensor ids, Tensor updates, Scattering how) {
  if (updates.shape().product() == 0) return x;
  if (x.dtype() != updates.dtype())
    refuse("cannot put {} into {}", to_string(updates.type()), to_string(x.type()));
  if (x.dtype() == DType::Bool || is_narrow(x.dtype())) {
    const DType wide = is_float(x.dtype()) ? DType::Float32 : DType::Int32;
    return cast(scatter_rows(cast(x, wide), ids, cast(updates, wide), how), x.dtype());
  }
  const Index rows = x.shape()[0];
  const Expr first = Expr::operand(0);
  const Expr second = Expr::operand(1);
  const Expr third = Expr::operand(2);
  if (how <= Scattering::Add) {
    const Tensor sums = scatter_add_rows(updates, ids, {0, rows, rows});
    if (how == Scattering::Add) return x + sums;
    const Tensor counts =
        scatter_add_rows(fill(*x.graph, {DType::Float32, {ids.shape()[0], 1}}, 1), ids, {0, rows, rows});
    return map("scatter", {x, sums, counts}, select(third, second / call(Fn::Max, third, 1), first));
  }
  // Only sums have a codelet, so every update is offered to every row.
  const auto kind = static_cast<int>(how) - static_cast<int>(Scattering::Multiply);
  const Tensor offers = map(
      "scatter", {expand_dims(updates, 1), reshape(ids, {-1, 1, 1}), expand_dims(iota(*x.graph, rows), 1)},
      select(call(Fn::Equal, second, third), first, std::array{1.0, -kNoBound, kNoBound}[kind]));
  return kernels::apply(
      std::array{Fn::Mul, Fn::Max, Fn::Min}[kind],
      {x, reduce(std::array{Reduction::Product, Reduction::Max, Reduction::Min}[kind], offers, {0})});
}

}  // namespace

Tensor scatter_elements(Tensor x, Tensor ids, Tensor updates, Index axis, Scattering how) {
  if (updates.shape() != ids.shape())
    refuse("the updates {} do not fit the ids {}", to_string(updates.shape()), to_string(ids.shape()));
  const Index count = ids.shape().product();
  return reshape(
      scatter_rows(reshape(x, {x.shape().product(), 1}), reshape(element_offsets(x, ids, axis), {count}),
                   reshape(updates, {count, 1}), how),
      x.shape());
}

Tensor scatter_nd(Tensor x, Tensor ids, Tensor updates, Scattering how) {
  const Tensor offsets = slice_offsets(x, ids, 0);
  const Dims rest = x.shape().sub(static_cast<int>(ids.shape().back()), x.rank());
  if (updates.shape() != offsets.shape().joined(rest))
    refuse("the updates {} do not fit the ids {}", to_string(updates.shape()), to_string(ids.shape()));
  const Index count = offsets.shape().product();
  return reshape(scatter_rows(flatten_at(x, ids.shape().back()), reshape(offsets, {count}),
                              reshape(updates, {count, rest.product()}), how),
                 x.shape());
}

Tensors top_k(Tensor x, Index count, Index axis, bool largest) {
  const int along = normalize_axis(axis, x.rank());
  const Index extent = x.shape()[along];
  if (count < 1 || count > extent)
    refuse("cannot take {} of the {} elements along axis {}", count, extent, along);
  if (count > kMostTopElements)
    NodeCall::unsupported(fmt::format("at most {} elements can be taken, not {}", kMostTopElements, count));
  const Tensor keys = stop_gradient(x);
  const Tensor positions = positions_along(*x.graph, x.shape(), along);
  const Expr key = Expr::operand(0);
  const Expr is_taken = Expr::operand(1);
  Tensor taken = fill(*x.graph, {DType::Bool, {}}, 0);
  Tensors picks;
  while (std::ssize(picks) < count) {
    if (!picks.empty()) {
      taken = map("top_k", {taken, positions, picks.back()},
                  call(Fn::Or, Expr::operand(0), call(Fn::Equal, Expr::operand(1), Expr::operand(2))));
    }
    const Tensor left = map("top_k", {keys, taken}, select(is_taken, largest ? -kNoBound : kNoBound, key));
    const Tensor best = reduce(largest ? Reduction::Max : Reduction::Min, left, {along}, true);
    const Expr is_out = call(Fn::Or, is_taken, call(largest ? Fn::Less : Fn::Greater, key, Expr::operand(2)));
    const Tensors candidates =
        map("top_k", {keys, taken, best, positions},
            {{select(is_out, static_cast<double>(extent), Expr::operand(3)), DType::Int32}});
    picks.push_back(reduce(Reduction::Min, candidates[0], {along}, true));
  }
  const Tensor ids = concat(picks, along);
  return {gather_elements(x, ids, along), ids};
}

}  // namespace tilesim::frontends
