#pragma once

#include "kernels/attention/attention.hpp"
#include "kernels/attention/position.hpp"

namespace tilesim::kernels {

/// The keys and values that one layer keeps on the device.
class KeyValueCache {
 public:
  /// With a window, only so many positions are kept.
  KeyValueCache(std::string layer, const PlanOptions& plan, Position position, std::optional<Index> window);

  /// Stores this step's [batch, heads, positions, depth] in LAYER/ROLE_cache, and returns all that it attends
  /// to.
  Tensor through(const std::string& role, Tensor fresh) const;
  /// Hides from each query the later positions of those, and the ones outside its window.
  void mask(AttentionOptions& options) const;

 private:
  Tensor state(Graph& graph, const std::string& name, const TensorType& type) const;
  Tensor appended(const std::string& name, Tensor fresh, DType dtype) const;
  Tensor overwritten(const std::string& name, Tensor fresh, DType dtype) const;

  std::string layer_;
  std::optional<DType> dtype_;
  Tensor moving_;
  std::optional<Index> window_;
  Index kept_;  ///< Of the earlier positions.
  Index micro_batches_;
};

}  // namespace tilesim::kernels
