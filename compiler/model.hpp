#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tilesim::graph {
struct Rule;
}

namespace tilesim::compiler {

enum class Optimizer { Sgd, Momentum, Adam };

/// The `training` keys of a model file.
struct Training {
  std::string loss;
  Optimizer optimizer = Optimizer::Sgd;
  double learning_rate = 0.01;
  double momentum = 0.9;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  memory::DType state_dtype = memory::DType::Float32;
  double loss_scale = 1;
};

/// What every front end gives: a forward graph, and what the file says about running it.
struct Model {
  std::string name;
  Graph graph;
  std::vector<std::string> outputs;
  PlanOptions plan;
  std::optional<Training> training;
  /// Op type to the number of its uses. A model with any can be inspected, but not run.
  std::map<std::string, int> unsupported_ops;
  std::vector<std::string> notes;
  std::vector<const Rule*> package_rules;  ///< Of the op packages that it was loaded with.
  std::vector<std::string> parameters;     ///< The names that `--set model.NAME` takes.
  Index tokens = 0;                        ///< Of each sample in one step; 0 if it is no language model.
};

}  // namespace tilesim::compiler
