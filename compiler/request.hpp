#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

#include "compiler/model.hpp"
#include "tiles/target.hpp"

namespace tilesim::compiler {

/// What one step computes.
struct Request {
  /// Sent to the host. If empty, the model's outputs are computed and nothing is sent.
  std::vector<std::string> fetches;
  /// Differentiate this scalar. Empty: the loss of the model's `training`, if it has any.
  std::string loss;
  /// Inputs and weights whose gradients are sent to the host.
  std::vector<std::string> gradients;
  /// Told what is under way, and the share of that which is done.
  std::function<void(const std::string& task, double done)> progress;
  /// The largest magnitude in each of these tensors, when the graph runs on the fed data. Values of a plan
  /// that quantises activations need it.
  std::function<std::vector<double>(graph::Graph graph, const std::vector<graph::TensorId>& tensors)> measure;
  /// Give each expert room for every token, as values need. Otherwise the routing is taken to be uniform.
  bool any_routing = false;
};

}  // namespace tilesim::compiler
