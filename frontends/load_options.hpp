#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/yaml/settings.hpp"
#include "compiler/model.hpp"
#include "tiles/target.hpp"

namespace tilesim::frontends {

/// Computes one tensor of a model that has no inputs. Front ends fold constants with it.
using Evaluator = memory::HostTensor (*)(compiler::Model model, graph::TensorId result);

/// What a front end needs to know beside the file.
struct LoadOptions {
  const tiles::Target* target = nullptr;
  Evaluator evaluate = nullptr;
  Settings settings;
  std::map<std::string, Dims> shapes;       ///< --shape.
  std::map<std::string, Dims> feed_shapes;  ///< As fed, so with the replica axis if there is one.
  std::map<std::string, memory::HostTensor> constants;
  std::vector<std::string> fetches;
  std::string loss;
  /// Count unknown ops in Model::unsupported_ops, and leave out what depends on them, rather than refuse.
  bool list_unsupported = false;
  std::optional<Index> batch;  ///< --batch, which sets a model's parameter `batch`.
  Index open_batch = 0;        ///< If not 0, what an input's first dimension becomes if it is open.
  bool inference = false;      ///< Leave out the file's `training`.
  bool values = true;          ///< Without, weights that lie in files of their own need not be read.
  /// If not 0, a decoder takes one token and, as a further input, its position. Its caches hold `context`
  /// positions, of which so many are a prompt.
  Index stepwise_prompt = 0;
};

/// In a declared shape, a dimension that the file leaves open.
inline constexpr Index kOpenDimension = -1;

/// Fixes an input's open dimensions from --shape, --const or --feed. Refuses one that stays open, and a shape
/// that contradicts the declared one.
Dims fix_input_shape(const std::string& name, const Dims& declared, const LoadOptions& options,
                     const graph::PlanOptions& plan);

/// What one replica takes of a feed in one micro-batch.
Dims shape_of_one_batch(Dims fed, const graph::PlanOptions& plan);

/// --const may also give a weight its value.
void set_constant_weights(graph::Graph& graph, const LoadOptions& options);

/// The ops that a model file can name, for suggestions.
std::vector<std::string> layer_kind_names();

}  // namespace tilesim::frontends
