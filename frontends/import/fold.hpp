#pragma once

#include <map>
#include <memory>

#include "frontends/load_options.hpp"

namespace tilesim::frontends {

/// Gives the values of tensors that are derived from constants alone.
class Folder {
 public:
  Folder(graph::Graph& graph, Evaluator evaluate) : graph_(graph), evaluate_(evaluate) {}

  std::shared_ptr<const memory::HostTensor> value_of(graph::Tensor tensor);

 private:
  /// The nodes between the tensor and known values, in order.
  std::vector<int> nodes_behind(graph::TensorId id);

  graph::Graph& graph_;
  Evaluator evaluate_;
  std::map<graph::TensorId, int> producer_;
  int indexed_nodes_ = 0;
};

}  // namespace tilesim::frontends
