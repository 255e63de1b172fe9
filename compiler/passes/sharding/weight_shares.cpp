// Each replica keeps a share of each matrix: fully sharded data parallelism.
#include "compiler/passes/sharding/sharding.hpp"
#include "graph/op.hpp"
#include "kernels/collectives/collectives.hpp"
#include "kernels/collectives/unshared.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::compiler {
namespace {

class WeightSharer {
 public:
  explicit WeightSharer(Model& model)
      : graph_(model.graph), plan_(model.plan), replicas_(kernels::among_replicas(plan_)) {}

  void run(Gradients& gradients, std::vector<SentTensor>& sent) {
    divide_weights();
    std::multimap<TensorId, Gradient*> awaited;
    for (Gradient& gradient : gradients) {
      if (shapes_.contains(gradient.of)) awaited.emplace(graph_.current(gradient.value), &gradient);
    }
    for (Node node : std::exchange(graph_.nodes(), {})) {
      graph_.origin = node.origin;
      const bool shows_weight =
          node.op->is_view() && std::ranges::any_of(node.inputs, [&](TensorId id) { return is_shared(id); });
      for (const TensorId output : node.outputs) {
        if (shows_weight) views_[output] = node;
      }
      for (TensorId& input : node.inputs) input = gathered(input).id;
      graph_.nodes().push_back(node);
      for (const TensorId output : node.outputs) {
        for (auto [entry, end] = awaited.equal_range(output); entry != end; ++entry) scatter(*entry->second);
      }
    }
    for (SentTensor& tensor : sent) {
      if (shapes_.contains(tensor.tensor)) tensor.divided = graph_.info(tensor.tensor).divided;
    }
  }

 private:
  void divide_weights() {
    std::set<TensorId> left_whole = kernels::unshared_weights(graph_);
    for (const Node& node : graph_.nodes()) {
      for (int output = 0; output < std::ssize(node.outputs); ++output) {
        if (const std::optional<int> input = node.op->overwrites(output))
          left_whole.insert(node.inputs[*input]);
      }
    }
    for (TensorId id = 0; id < graph_.tensor_count(); ++id) {
      TensorInfo& info = graph_.info(id);
      if (!is_matrix_weight(info) || left_whole.contains(id)) continue;
      shapes_[id] = info.type.shape;
      const Index share = ceil_div(info.type.shape.product(), plan_.replicas);
      info.divide({{share, plan_.replicas, plan_.shards()}}, {share});
    }
  }

  bool is_shared(TensorId id) const { return shapes_.contains(id) || views_.contains(id); }

  /// The backward pass gathers a weight again, rather than keep it.
  Tensor gathered(TensorId id) {
    if (!is_shared(id)) return graph_.tensor(id);
    const Origin origin = graph_.origin;
    Tensor& whole = gathered_[{id, origin.phase, origin.stage}];
    if (whole) return whole;
    if (const auto shape = shapes_.find(id); shape != shapes_.end()) {
      const Tensor all = all_gather(graph_.tensor(id), 0, replicas_);
      return whole = kernels::reshape(kernels::slice(all, 0, 0, shape->second.product()), shape->second);
    }
    const Node& view = views_.at(id);
    if (view.origin.phase == origin.phase && view.origin.stage == origin.stage)
      return whole = graph_.tensor(id);
    Tensors inputs;
    for (const TensorId input : view.inputs) inputs.push_back(gathered(input));
    return whole = graph_.add(view.op, inputs)[std::ranges::find(view.outputs, id) - view.outputs.begin()];
  }

  void scatter(Gradient& gradient) {
    const TensorInfo& weight = graph_.info(gradient.of);
    const Tensor flat = kernels::reshape(graph_.tensor(gradient.value), {-1});
    const Tensor padded = kernels::pad(flat, {0}, {weight.type.shape[0] * plan_.replicas - flat.shape()[0]});
    gradient.value = reduce_scatter(padded, 0, replicas_, true).id;
    gradient.divided = weight.divided;
    gradient.is_mean = true;
  }

  Graph& graph_;
  const PlanOptions& plan_;
  kernels::Collective replicas_;
  std::map<TensorId, Dims> shapes_;  ///< Of the shared weights, when gathered.
  std::map<TensorId, Node> views_;   ///< Of those.
  std::map<std::tuple<TensorId, traces::Phase, int>, Tensor> gathered_;
};

}  // namespace

void shard_weights_over_replicas(Executable& executable, Gradients& gradients) {
  const PlanOptions& plan = executable.model.plan;
  if (plan.shard_weights && plan.replicas > 1) WeightSharer(executable.model).run(gradients, executable.sent);
}

}  // namespace tilesim::compiler
