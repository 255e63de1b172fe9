#pragma once

#include <map>
#include <memory>

#include "kernels/core/graph.hpp"

namespace tilesim::sim {

/// Gives the values of tensors that are derived from constants alone, by running their codelets on one tile.
class Folder {
 public:
  explicit Folder(kernels::Graph& graph) : graph_(graph) {}

  std::shared_ptr<const memory::HostTensor> value_of(kernels::Tensor tensor);

 private:
  /// The nodes between the tensor and known values, in order.
  std::vector<int> nodes_behind(kernels::TensorId id);

  kernels::Graph& graph_;
  std::map<kernels::TensorId, int> producer_;
  int indexed_nodes_ = 0;
};

}  // namespace tilesim::sim
