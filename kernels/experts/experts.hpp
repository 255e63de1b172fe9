#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/graph.hpp"

// A mixture of gated experts, of which each token takes its best few. No token is dropped.
namespace tilesim::kernels {

/// All experts' kernels. Each should be one weight, or a transpose, slice or reshape of one, so that chips
/// can share it by expert; and then its first axis must be the experts'.
struct ExpertWeights {
  Tensor gate;  ///< [experts, width, hidden]
  Tensor up;    ///< [experts, width, hidden]
  Tensor down;  ///< [experts, hidden, width]
};

struct Routing {
  Index top_k = 1;
  bool renormalize = true;  ///< Whether the chosen experts' shares are scaled to a sum of 1.
  std::string activation = "silu";
};

/// For x of [..., width] and the router's logits of [..., experts]: the sum, over each token's `top_k`
/// experts, of its softmax share times (activation(x . gate) * (x . up)) . down. Of equal logits the first
/// wins.
Tensor top_k_experts(Tensor x, Tensor logits, const ExpertWeights& weights, const Routing& routing);

/// The greatest number that divides the experts of each use of top_k_experts(); 0 if there is no use.
Index divisible_experts(const Graph& graph);

/// Writes each use out as routing, dispatch and products, for experts that are divided over so many chips.
/// Each expert gets room for its share of uniformly routed tokens or, with `any_routing`, for all. Runs
/// before autodiff, and returns the weights that hold experts.
std::set<TensorId> expand_experts(Graph& graph, int chips, bool any_routing);

}  // namespace tilesim::kernels
