#include "sim/runtime/evaluate.hpp"

#include "kernels/reduce/reduce.hpp"
#include "kernels/views/views.hpp"
#include "sim/config/architecture.hpp"
#include "sim/runtime/session.hpp"

namespace tilesim::sim {
namespace {

/// With ample room for the graph, but not more: the host's address space may be capped.
tiles::Target one_tile_for(const graph::Graph& graph) {
  constexpr Bytes kRoomPerByte = 64;
  static const tiles::Target kOneTile = load_target(kDefaultPreset, {{"arch.tiles.count", "1"}});
  Bytes bytes = kMiB;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) bytes += graph.info(id).type.bytes();
  tiles::Target target = kOneTile;
  target.tcm.size = std::min(kRoomPerByte * bytes, 2 * kGiB);
  return target;
}

}  // namespace

memory::HostTensor evaluate_constant(compiler::Model model, graph::TensorId result) {
  const std::string name = "folded";
  model.graph.name(model.graph.tensor(result), name);
  const tiles::Target target = one_tile_for(model.graph);
  StepResult step = Session(std::move(model), target, {.fetches = {name}}, {.values = true}).step();
  if (step.values.empty()) refuse("a constant is too large to fold");
  return std::move(step.values.at(name));
}

tiles::Target scratch_machine(const graph::Graph& graph) {
  // For partial sums, unfolded images and copies of views.
  constexpr Bytes kRoomPerByte = 16;
  tiles::Target target;
  target.tcm.size = kMiB;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id)
    target.tcm.size += kRoomPerByte * graph.info(id).type.bytes();
  return target;
}

std::vector<double> measure_ranges(graph::Graph graph, const std::vector<graph::TensorId>& tensors,
                                   const memory::NamedTensors& feeds, std::uint64_t seed) {
  using namespace kernels;
  compiler::Model model{.graph = std::move(graph)};
  const Expr value = Expr::operand(0);
  compiler::Request request;
  for (const Tensor x : model.graph.tensors(tensors)) {
    request.fetches.push_back(fmt::format("range of {}", request.fetches.size()));
    const Tensor row = reshape(x, {x.shape().product()});
    model.graph.name(
        reduce_fused("range", {row}, {Reduction::Max, {0}, {call(Fn::Abs, value)}, {{value}}}).front(),
        request.fetches.back());
  }
  const tiles::Target target = scratch_machine(model.graph);
  const NamedTensors found =
      Session(std::move(model), target, request, {.values = true, .seed = seed}).step(feeds).values;
  if (found.empty()) refuse("the model is too large to find its ranges on the host");
  std::vector<double> ranges;
  for (const std::string& name : request.fetches) ranges.push_back(found.at(name).doubles().front());
  return ranges;
}

}  // namespace tilesim::sim
