#pragma once

#include "sim/validate/measurements.hpp"

namespace tilesim::sim {

inline constexpr int kFolds = 4;
/// The fold that a fit leaves out.
inline constexpr int kHeldFold = 0;

/// Equal for the rows of one model, whatever their chips, types and batches.
std::string model_identity(const Measurement& row);

/// Deals whole models out to kFolds folds. A model that several sets have is in the same fold of each.
class Folds {
 public:
  /// The fold of each row.
  std::vector<int> deal(const MeasurementSet& set);

 private:
  std::map<std::string, int> folds_;
};

}  // namespace tilesim::sim
