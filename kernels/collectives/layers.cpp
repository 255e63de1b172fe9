#include "graph/layer.hpp"
#include "kernels/collectives/collectives.hpp"

namespace tilesim::kernels {
namespace {

Parameter groups_parameter() {
  return {"group_assignment", "none", "rows of replicas; default: one row of all"};
}
Parameter algorithm_parameter() {
  return {"algorithm", "none", "auto, ring, per_axis or direct; default: plan.collectives"};
}
Parameter reduction_parameter() { return {"reduction", "sum", "sum or mean"}; }

Collective groups_of(const LayerCall& layer) {
  Collective among{layer.plan->replicas};
  if (!layer.has("group_assignment")) return among;
  among.groups = layer.table("group_assignment");
  if (among.groups.empty()) layer.reject("group_assignment", "needs at least one group");
  return among;
}

Collective collective_of(const LayerCall& layer) {
  Collective among = groups_of(layer);
  if (layer.has("algorithm"))
    among.algorithm =
        static_cast<CollectiveAlgorithm>(layer.choice("algorithm", {"auto", "ring", "per_axis", "direct"}));
  return among;
}

bool takes_mean(const LayerCall& layer) { return layer.choice("reduction", {"sum", "mean"}) == 1; }

const RegisterLayer kAllToAllLayer({
    .name = "all_to_all",
    .summary = "Sends block j to member j of a group of replicas, and joins the blocks that arrive.",
    .parameters = {{"split_dimension", "", "the axis that is cut"},
                   {"concat_dimension", "", "the axis along which blocks are joined"},
                   {"split_count", "", "the size of a group"},
                   groups_parameter()},
    .build = [](const LayerCall& layer) -> Tensors {
      return {all_to_all(layer.input(), layer.integer("split_dimension"), layer.integer("concat_dimension"),
                         layer.integer("split_count"), groups_of(layer))};
    },
});

const RegisterLayer kAllReduceLayer({
    .name = "all_reduce",
    .summary = "The sum over a group of replicas, on each of them.",
    .parameters = {reduction_parameter(), groups_parameter(), algorithm_parameter()},
    .build = [](const LayerCall& layer) -> Tensors {
      return {all_reduce(layer.input(), collective_of(layer), takes_mean(layer))};
    },
});

const RegisterLayer kAllGatherLayer({
    .name = "all_gather",
    .summary = "The tensors of a group of replicas, joined, on each of them.",
    .parameters = {{"axis", "0", "along which they are joined"}, groups_parameter(), algorithm_parameter()},
    .build = [](const LayerCall& layer) -> Tensors {
      return {all_gather(layer.input(), layer.integer("axis"), collective_of(layer))};
    },
});

const RegisterLayer kReduceScatterLayer({
    .name = "reduce_scatter",
    .summary = "The sum over a group of replicas, of which member j gets block j.",
    .parameters = {{"axis", "0", "the axis that is cut"},
                   reduction_parameter(),
                   groups_parameter(),
                   algorithm_parameter()},
    .build = [](const LayerCall& layer) -> Tensors {
      return {reduce_scatter(layer.input(), layer.integer("axis"), collective_of(layer), takes_mean(layer))};
    },
});

Tensors build_permute(const LayerCall& layer) {
  std::vector<std::pair<Index, Index>> pairs;
  for (const std::vector<Index>& pair : layer.table("source_target_pairs")) {
    if (pair.size() != 2)
      layer.reject("source_target_pairs",
                   fmt::format("row {} has {} replicas, not 2", pairs.size(), pair.size()));
    pairs.emplace_back(pair[0], pair[1]);
  }
  return {collective_permute(layer.input(), pairs, layer.plan->replicas)};
}

const RegisterLayer kPermuteLayer({
    .name = "collective_permute",
    .summary = "Sends a tensor from replica to replica. One that is sent nothing gets zeros.",
    .parameters = {{"source_target_pairs", "", "rows of [sender, receiver]"}},
    .build = build_permute,
});

}  // namespace
}  // namespace tilesim::kernels
