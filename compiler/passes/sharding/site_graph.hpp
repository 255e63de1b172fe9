#pragma once

#include <set>

#include "compiler/passes/sharding/site.hpp"

namespace tilesim::compiler {

/// What the choice of shardings must know beyond the graph.
struct ShardingNeeds {
  std::multimap<TensorId, TensorId> gradients;  ///< Of weights, which they must lie like.
  std::map<TensorId, TensorId> originals;       ///< Of the weights that are copies; these lie alike too.
  std::set<TensorId> expert_weights;
  std::set<TensorId> sent;
};

/// A step with what repeats stated once: the nodes that do the same in equal layers are one site, and so are
/// sharded alike.
struct SiteGraph {
  /// What an operand is made of alone.
  enum class Holding : std::uint8_t { Other, Kernel, Experts, Cache };

  struct End {
    int site = 0;
    int operand = 0;
    bool in_backward_pass = false;

    auto operator<=>(const End&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's.
  };

  /// Tensors that the same sites make and read.
  struct Edge {
    End maker;
    std::vector<End> readers;
    bool is_sent = false;
    Index count = 0;
  };

  struct Vertex {
    Site site;
    std::vector<Holding> holdings;  ///< By operand.
    Role role = Role::Result;
    Index count = 0;
    std::vector<int> edges;
  };

  SiteGraph(const Graph& graph, const ShardingNeeds& needs);

  std::vector<Vertex> vertices;
  std::vector<Edge> edges;
  std::vector<int> site_of_node;
  std::map<TensorId, int> site_of_source;
};

}  // namespace tilesim::compiler
