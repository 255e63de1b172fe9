#include "compiler/passes/parallel/stash.hpp"

#include "kernels/collectives/pipeline_ops.hpp"

namespace tilesim::compiler {
namespace {

class Stasher {
 public:
  Stasher(Graph& graph, const std::vector<Node>& forward, Index depth)
      : graph_(graph), forward_(forward), depth_(depth), stashes_(forward.size()) {
    for (std::size_t at = 0; at < forward.size(); ++at) {
      for (const TensorId output : forward[at].outputs) makers_[output] = at;
      // The host's write is the first node to name an input.
      for (const TensorId input : forward[at].inputs) {
        if (graph.info(input).role == Role::Input) makers_.emplace(input, at);
      }
    }
  }

  std::vector<Node> rewrite_backward(const std::vector<Node>& backward) {
    for (Node node : backward) {
      for (TensorId& input : node.inputs) input = restored(input);
      graph_.nodes().push_back(std::move(node));
    }
    return std::exchange(graph_.nodes(), {});
  }

  std::vector<Node> forward_with_stashes() const {
    std::vector<Node> nodes;
    for (std::size_t at = 0; at < forward_.size(); ++at) {
      nodes.push_back(forward_[at]);
      nodes.insert(nodes.end(), stashes_[at].begin(), stashes_[at].end());
    }
    return nodes;
  }

 private:
  /// Of a view, what lies behind it is kept.
  TensorId restored(TensorId id) {
    if (!makers_.contains(id) || graph_.info(id).type.shape.product() == 0) return id;
    if (restored_.contains(id)) return restored_[id];
    const Node& maker = forward_[makers_[id]];
    const Origin backward{maker.origin.layer, traces::Phase::Backward, maker.origin.stage};
    if (maker.op->is_view() && !maker.op->has_side_effects()) {
      Tensors inputs;
      for (const TensorId input : maker.inputs) inputs.push_back(graph_.tensor(restored(input)));
      graph_.origin = backward;
      const Tensors outputs = graph_.add(maker.op, inputs);
      for (std::size_t output = 0; output < outputs.size(); ++output)
        restored_[maker.outputs[output]] = outputs[output].id;
      return restored_[id];
    }
    graph_.origin = maker.origin;
    const Tensor ring = stash(stash_ring(graph_.tensor(id), depth_), graph_.tensor(id));
    stashes_[makers_[id]].push_back(graph_.nodes().back());
    graph_.nodes().pop_back();
    graph_.origin = backward;
    return restored_[id] = unstash(ring, graph_.info(id).type.shape).id;
  }

  Graph& graph_;
  const std::vector<Node>& forward_;
  Index depth_;
  std::map<TensorId, std::size_t> makers_;
  std::vector<std::vector<Node>> stashes_;  ///< To follow each forward node.
  std::map<TensorId, TensorId> restored_;
};

}  // namespace

void stash_activations(Graph& graph, std::vector<Node>& forward, std::vector<Node>& backward, Index depth) {
  Stasher stasher(graph, forward, depth);
  backward = stasher.rewrite_backward(backward);
  forward = stasher.forward_with_stashes();
}

}  // namespace tilesim::compiler
