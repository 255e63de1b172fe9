#include "kernels/collectives/unshared.hpp"

#include "graph/op.hpp"
#include "graph/value.hpp"

namespace tilesim::kernels {
namespace {

class Unshared : public Op {
 public:
  std::string name() const override { return "unshared"; }
  void describe(Fingerprint& /*print*/) const override {}
  Types infer(const Types& inputs) const override { return inputs; }
  Tensors gradient(const Backward& backward) const override { return backward.output_gradients; }
  bool is_view() const override { return true; }
  bool varies() const override { return true; }
  Values lower(const Lowering& lowering) const override { return lowering.inputs; }
};

}  // namespace

Tensor unshared(Tensor weight) { return emit<Unshared>({weight}); }

std::set<TensorId> unshared_weights(const Graph& graph) {
  std::set<TensorId> weights;
  for (const Node& node : graph.nodes()) {
    if (dynamic_cast<const Unshared*>(node.op.get()) != nullptr) weights.insert(node.inputs[0]);
  }
  return weights;
}

}  // namespace tilesim::kernels
