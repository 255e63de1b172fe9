#include "sim/runtime/evaluate.hpp"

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

}  // namespace tilesim::sim
