#include "compiler/passes/training/autodiff.hpp"

#include "kernels/elementwise/elementwise.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

class BackwardPass {
 public:
  BackwardPass(Graph& graph, const Tensors& targets)
      : graph_(graph),
        forward_(graph.nodes()),
        varies_(graph.tensor_count()),
        gradients_(graph.tensor_count()),
        obstacles_(graph.tensor_count()) {
    for (const Tensor& target : targets) varies_[target.id] = true;
    for (const Node& node : forward_) {
      if (node.op->name() == "stop_gradient" || !reads_varying(node)) continue;
      for (const TensorId output : node.outputs) varies_[output] = true;
    }
  }

  void run(Tensor loss, double seed) {
    for (auto node = forward_.rbegin(); node != forward_.rend(); ++node) {
      graph_.origin = {node->origin.layer, traces::Phase::Backward, node->origin.stage};
      if (std::ranges::count(node->outputs, loss.id) > 0)
        gradients_[loss.id] = fill(graph_, loss.type(), seed);
      if (varies(node->outputs) && reads_varying(*node)) {
        at_place(graph_.place_of(node->origin.layer), [&] { propagate(*node); });
      }
    }
    if (!gradients_[loss.id]) gradients_[loss.id] = fill(graph_, loss.type(), seed);
  }

  Tensor gradient_of(Tensor target) const {
    const Node* obstacle = obstacles_[target.id];
    if (gradients_[target.id] || obstacle == nullptr) return gradients_[target.id];
    return at_place(graph_.place_of(obstacle->origin.layer), [&]() -> Tensor {
      refuse("the path from '{}' to the loss leads through '{}', which has no gradient", target.info().name,
             obstacle->op->name());
    });
  }

 private:
  bool varies(const std::vector<TensorId>& ids) const {
    return std::ranges::any_of(ids, [&](TensorId id) { return varies_[id]; });
  }
  bool reads_varying(const Node& node) const { return varies(node.inputs); }

  void propagate(const Node& node) {
    Backward backward{graph_.tensors(node.inputs), graph_.tensors(node.outputs)};
    backward.sum_to_shape = kernels::sum_to_shape;
    bool reached = false;
    const Node* obstacle = nullptr;
    for (const TensorId output : node.outputs) {
      backward.output_gradients.push_back(gradients_[output]);
      reached = reached || gradients_[output];
      if (obstacles_[output] == nullptr) continue;
      // The op that made integers of floats is to blame, not the cast back.
      const bool rounds = !is_float(graph_.info(output).type.dtype) && is_float(backward.inputs[0].dtype());
      obstacle = rounds ? &node : obstacles_[output];
    }
    for (const Tensor& input : backward.inputs)
      backward.wanted.push_back(reached && varies_[input.id] && is_float(input.dtype()));
    const bool any_wanted = std::ranges::count(backward.wanted, true) > 0;
    const Tensors parts = any_wanted ? node.op->gradient(backward) : Tensors(node.inputs.size());
    ensure(parts.size() == node.inputs.size(), "a gradient has an entry for each input");
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (backward.wanted[i] && parts[i]) {
        accumulate(backward.inputs[i], parts[i]);
      } else if (varies_[node.inputs[i]] && (reached || obstacle != nullptr)) {
        obstacles_[node.inputs[i]] = reached ? &node : obstacle;
      }
    }
  }

  void accumulate(Tensor tensor, Tensor part) {
    ensure(part.shape() == tensor.shape(), "a gradient has its tensor's shape");
    Tensor& sum = gradients_[tensor.id];
    sum =
        sum ? map("add_gradients", {sum, part}, kernels::Expr::operand(0) + kernels::Expr::operand(1)) : part;
  }

  Graph& graph_;
  const std::vector<Node> forward_;
  std::vector<bool> varies_;  // With a target.
  Tensors gradients_;
  std::vector<const Node*> obstacles_;  // On a path from the tensor to the loss.
};

}  // namespace

Tensors differentiate(Tensor loss, const Tensors& targets, double seed) {
  Graph& graph = *loss.graph;
  if (loss.shape().product() != 1 || !is_float(loss.dtype())) {
    at_place(graph.place_of(loss.info().layer), [&] {
      refuse("the loss '{}' must be a float scalar, and is {}; reduce it, as with reduce_mean",
             loss.info().name, to_string(loss.type()));
    });
  }
  BackwardPass pass(graph, targets);
  pass.run(loss, seed);
  Tensors gradients;
  for (const Tensor& target : targets) gradients.push_back(pass.gradient_of(target));
  return gradients;
}

}  // namespace tilesim::compiler
