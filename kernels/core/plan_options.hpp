#pragma once

#include <optional>

#include "kernels/core/types.hpp"

namespace tilesim::kernels {

enum class Implementation { Optimized, Generic };
enum class Placement { Tcm, Main, Auto };

/// The `plan` keys of a model file.
struct PlanOptions {
  Implementation implementation = Implementation::Optimized;
  /// Front ends give every float tensor this type.
  std::optional<DType> dtype;
  std::optional<DType> weight_dtype;
  double temporary_memory = 0.6;
  DType partials = DType::Float32;
  std::optional<Placement> placement;  ///< Default: the architecture's.
  int replicas = 1;
  int stages = 1;
  Index micro_batches = 1;
  bool recompute = false;
};

}  // namespace tilesim::kernels
