#include "compiler/schedule/schedule.hpp"

namespace tilesim::compiler {

memory::Layout layout_of(const TaskGraph& graph, const std::vector<int>& forms, const Buffer& buffer) {
  if (buffer.producer < 0) return memory::Layout::Flat;
  return graph.tasks[buffer.producer].forms[forms[buffer.producer]].outputs[buffer.output].layout.value_or(
      memory::Layout::Flat);
}

Bytes tile_bytes(const Problem& problem, const std::vector<int>& forms, const Buffer& buffer) {
  const Bytes bytes =
      stored_bytes(layout_of(problem.graph, forms, buffer), buffer.type.dtype, buffer.type.shape);
  return round_up(ceil_div(bytes, problem.job.target.tiles.count), problem.job.target.tcm.alignment);
}

bool is_held(const TaskGraph& graph, const Residency& residency, int buffer, int task) {
  if (residency.pinned[buffer]) return true;
  const Buffer& held = graph.buffers[buffer];
  const std::vector<bool>& kept = residency.kept[buffer];
  const std::size_t next = std::ranges::lower_bound(held.uses, task) - held.uses.begin();
  if (task < held.producer) return false;
  if (next == kept.size()) return false;
  return kept[next] || (held.uses[next] == task && next + 1 < kept.size() && kept[next + 1]);
}

bool needs_main_memory(const TaskGraph& graph, const Residency& residency, int buffer) {
  const std::vector<bool>& kept = residency.kept[buffer];
  return !residency.pinned[buffer] &&
         (graph.buffers[buffer].producer < 0 || std::ranges::find(kept, false) != kept.end());
}

}  // namespace tilesim::compiler
