#include "kernels/attention/cache.hpp"

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/quantise/quantise.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::kernels {

KeyValueCache::KeyValueCache(std::string layer, const PlanOptions& plan, Position position,
                             std::optional<Index> window)
    : layer_(std::move(layer)),
      dtype_(plan.cache_dtype),
      moving_(position.moving),
      window_(window),
      kept_(window ? std::min(position.earlier, *window - 1) : position.earlier),
      micro_batches_(plan.micro_batches) {}

Tensor KeyValueCache::state(Graph& graph, const std::string& name, const TensorType& type) const {
  const Tensor cache = graph.state(name, type);
  cache.info().sets = micro_batches_;
  return cache;
}

Tensor KeyValueCache::through(const std::string& role, Tensor fresh) const {
  const std::string name = fmt::format("{}/{}_cache", layer_, role);
  const DType dtype = dtype_.value_or(fresh.dtype());
  const auto stored = [&](Tensor x) {
    return moving_ ? overwritten(name, x, dtype) : appended(name, x, dtype);
  };
  if (!is_narrow(dtype)) return cast(stored(fresh), fresh.dtype());
  // An 8-bit float has the range that keys and values need.
  const Scaling scaling{is_float(dtype) ? fresh.graph->scalar(1, DType::Float32)
                                        : calibrated_scale(fresh, dtype)};
  return dequantise(stored(quantise(fresh, scaling, dtype)), scaling, fresh.dtype());
}

void KeyValueCache::mask(AttentionOptions& options) const {
  if (!moving_) {
    options.band = Band::causal(kept_, window_);
    return;
  }
  options.band = {};
  options.mask = apply(Fn::LessEqual, {iota(*moving_.graph, kept_ + 1), moving_});
}

/// The part that a step writes is a tensor of its own, so that the rest is only read.
Tensor KeyValueCache::appended(const std::string& name, Tensor fresh, DType dtype) const {
  Graph& graph = *fresh.graph;
  const Index positions = fresh.shape()[2];
  const Index passing = window_ ? std::max<Index>(0, positions - *window_) : 0;
  const Tensor staying = passing == 0 ? fresh : slice(fresh, 2, passing, positions - passing);
  Tensors parts;
  if (kept_ > 0) parts.push_back(state(graph, name, {dtype, fresh.shape().with(2, kept_)}));
  if (passing > 0) parts.push_back(cast(slice(fresh, 2, 0, passing), dtype));
  const Tensor end = state(graph, name + "_end", {dtype, staying.shape()});
  parts.push_back(map("cache", {staying, end}, MapResults{{Expr::operand(0), dtype, 1}}).front());
  return parts.size() == 1 ? parts.front() : concat(parts, 2);
}

/// The cache is a ring, so a position takes the place of the one that has left the window.
Tensor KeyValueCache::overwritten(const std::string& name, Tensor fresh, DType dtype) const {
  Graph& graph = *fresh.graph;
  const Index places = kept_ + 1;
  const Tensor ring = state(graph, name, {dtype, fresh.shape().with(2, places)});
  const Expr is_its_place =
      call(Fn::Equal, Expr::operand(2), call(Fn::FloorMod, Expr::operand(3), static_cast<double>(places)));
  return map("cache", {fresh, ring, reshape(iota(graph, places), {-1, 1}), moving_},
             MapResults{{select(is_its_place, Expr::operand(0), Expr::operand(1)), dtype, 1}})
      .front();
}

}  // namespace tilesim::kernels
