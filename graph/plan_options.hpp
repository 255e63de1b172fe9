#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "graph/types.hpp"

namespace tilesim::graph {

enum class Implementation { Optimized, Generic, Fused };
enum class AttentionForm { Auto, Flash, Materialised };
enum class Placement { Tcm, Main, Auto };
enum class CollectiveAlgorithm { Auto, Ring, PerAxis, Direct };

inline constexpr int kMostPlannedChips = 16384;

/// The `plan` keys of a model file.
struct PlanOptions {
  Implementation implementation = Implementation::Optimized;
  AttentionForm attention = AttentionForm::Auto;
  /// Front ends give every float tensor this type.
  std::optional<DType> dtype;
  bool quantised = false;  ///< What `dtype: int8` sets. Front ends then keep the model's own types.
  std::optional<DType> weight_dtype;
  std::optional<DType> cache_dtype;
  double temporary_memory = 0.6;
  DType partials = DType::Float32;
  std::optional<Placement> placement;  ///< Default: the architecture's.
  int replicas = 1;
  CollectiveAlgorithm collectives = CollectiveAlgorithm::Auto;
  Bytes bucket_size = 32 * kMiB;  ///< Of the gradients that are reduced together.
  bool shard_optimizer = false;
  int stages = 1;
  std::vector<std::string> stage_starts;  ///< The first layer of each stage but the first; empty: automatic.
  Index micro_batches = 1;
  bool recompute = false;
  bool keep_products = false;  ///< With `recompute`: the results of products with weights are kept.
  int tensor_parallel = 1;
  int context_parallel = 1;
  int expert_parallel = 1;
  bool shard_weights = false;
  bool overlap_collectives = true;
  bool offload_optimizer = false;
  std::vector<int> stage_chips;  ///< Each stage's chip; empty: its own.

  /// The chips over which one stage of one replica is divided.
  int shards() const { return tensor_parallel * context_parallel * expert_parallel; }
  /// The chips that run one program. To it, number c of them is "replica" c: shard c % shards() of the
  /// model's replica c / shards().
  int copies() const { return replicas * shards(); }
  bool divides_weights() const { return shards() > 1 || (shard_weights && replicas > 1); }
  int chip_of_stage(int stage) const { return stage_chips.empty() ? stage : stage_chips[stage]; }
  /// How many different programs there are: one for each chip of a pipeline.
  int programs() const { return stage_chips.empty() ? stages : std::ranges::max(stage_chips) + 1; }
  int chips() const { return copies() * programs(); }
};

}  // namespace tilesim::graph
