#include "compiler/passes/fusion/fusion.hpp"
#include "compiler/passes/fusion/overwritten.hpp"
#include "compiler/passes/quantisation/families.hpp"
#include "compiler/passes/quantisation/quantisation.hpp"
#include "kernels/quantise/quantise.hpp"

namespace tilesim::compiler {
namespace {

/// For each tensor that shows a float weight which ops only multiply by, that weight; else -1.
std::vector<TensorId> find_kernels(const RewriteJob& job) {
  const Graph& graph = job.graph;
  Families families(graph, false);
  std::vector<bool> stays(graph.tensor_count());
  for (const TensorId id : job.kept) stays[families[graph.current(id)]] = true;
  for (const Node& node : graph.nodes()) {
    if (families.joins(node) || node.origin.phase != Phase::Forward) continue;
    const Types types = graph.types(node.inputs);
    for (int input = 0; input < std::ssize(types); ++input) {
      if (!node.op->is_kernel(types, input)) stays[families[node.inputs[input]]] = true;
    }
    for (const TensorId id : node.outputs) stays[families[id]] = true;
  }
  std::vector<TensorId> weights(graph.tensor_count(), -1);
  for (TensorId id = 0; id < graph.tensor_count(); ++id) {
    const TensorInfo& info = graph.info(id);
    if (info.role == Role::Input || info.role == Role::State || !is_float(info.type.dtype) ||
        is_narrow(info.type.dtype))
      stays[families[id]] = true;
    if (info.role == Role::Weight) weights[families[id]] = id;
  }
  std::vector<TensorId> shown(graph.tensor_count());
  for (TensorId id = 0; id < graph.tensor_count(); ++id)
    shown[id] = stays[families[id]] ? -1 : weights[families[id]];
  return shown;
}

}  // namespace

void quantise_kernels(const RewriteJob& job, DType codes, const std::function<bool(const Op&)>& readers) {
  Graph& graph = job.graph;
  const std::vector<TensorId> weights = find_kernels(job);
  const std::vector<bool> overwritten = find_overwritten(graph, false);
  std::map<TensorId, Tensor> widened;
  std::vector<TensorId> steady;
  const auto through_codes = [&](Tensor kernel) {
    const Scaling scaling{fitting_scale(kernel, Dims::iota(kernel.rank() - 1), codes)};
    const Tensor stored = quantise(kernel, scaling, codes);
    stored.info().name = graph.info(weights[kernel.id]).name;
    if (!overwritten[weights[kernel.id]]) steady.insert(steady.end(), {stored.id, scaling.scale.id});
    return dequantise(stored, scaling, kernel.dtype());
  };
  const Origin before = graph.origin;
  for (Node& node : std::exchange(graph.nodes(), {})) {
    graph.origin = node.origin;
    const Types types = graph.types(node.inputs);
    for (int input = 0; input < std::ssize(types); ++input) {
      TensorId& id = node.inputs[input];
      if (weights[id] < 0 || node.origin.phase != Phase::Forward || !node.op->is_kernel(types, input) ||
          !readers(*node.op))
        continue;
      if (!widened.contains(id)) widened[id] = through_codes(graph.tensor(id));
      id = widened[id].id;
    }
    graph.nodes().push_back(std::move(node));
  }
  graph.origin = before;
  std::vector<bool> held(graph.tensor_count());
  for (const TensorId id : steady) held[id] = true;
  hold_in_weights(job, held);
}

}  // namespace tilesim::compiler
