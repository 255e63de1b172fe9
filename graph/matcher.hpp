#pragma once

#include "graph/rewrite.hpp"
#include "graph/rule.hpp"

namespace tilesim::graph {

/// Matches patterns during one Graph::rewrite pass, and keeps count of who reads what while nodes come and
/// go.
class Matcher : public Match {
 public:
  /// Made before the pass begins.
  explicit Matcher(const RewriteJob& job);

  /// Whether the rule applies at the node on offer. If so, this object describes the match.
  bool matches(const Rule& rule, const Node& root);
  /// Adds the replacement of the rule that has just matched.
  Tensors replace(const Rule& rule);

  Graph& graph() const override { return job_.graph; }
  const RewriteJob& job() const override { return job_; }
  Tensor operator[](const std::string& label) const override;
  const Node& root() const override { return *root_; }
  Node producer(Tensor tensor) const override;
  std::vector<Node> views_of(const std::string& label) const override;
  bool may_absorb(const Tensors& tensors) const override;

 private:
  struct Facts {
    int producer = -1;  ///< Its place among the nodes that the pass has kept.
    int readers = 0;
    int depth = 0;  ///< The ops on the longest path to it.
  };
  struct Goal {
    const Pattern* pattern;
    TensorId tensor;
  };
  /// A match under way. Each alternative is tried on a copy.
  struct Attempt {
    std::vector<Goal> goals;
    std::map<std::string, TensorId> labels;
    std::map<std::string, std::vector<int>> views;
    std::vector<int> inner_nodes;
  };

  void index_new_nodes();
  void release_inputs(const Node& node);
  bool may_join(int node) const;
  bool solve(Attempt attempt);
  bool solve_node(const Pattern& pattern, const Node& node, Attempt attempt);
  bool is_self_contained(const Attempt& attempt) const;

  const RewriteJob& job_;
  std::vector<Facts> facts_;
  int indexed_ = 0;
  int last_side_effect_ = -1;
  const Rule* rule_ = nullptr;
  const Node* root_ = nullptr;
  Attempt found_;
};

}  // namespace tilesim::graph
