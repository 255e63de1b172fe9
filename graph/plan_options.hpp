#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/types.hpp"

namespace tilesim::graph {

enum class Implementation { Optimized, Generic, Fused };
enum class AttentionForm { Auto, Flash, Materialised };
enum class Placement { Tcm, Main, Auto };
enum class CollectiveAlgorithm { Auto, Ring, PerAxis, Direct };

/// The `plan` keys of a model file.
struct PlanOptions {
  Implementation implementation = Implementation::Optimized;
  AttentionForm attention = AttentionForm::Auto;
  /// Front ends give every float tensor this type.
  std::optional<DType> dtype;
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
};

}  // namespace tilesim::graph
