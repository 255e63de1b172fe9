#include "compiler/lowering/schedule.hpp"

namespace tilesim::compiler {

memory::Layout Problem::layout_of(const Buffer& buffer) const {
  if (buffer.producer < 0) return memory::Layout::Flat;
  return form(buffer.producer).outputs[buffer.output].layout.value_or(memory::Layout::Flat);
}

Bytes Problem::tile_bytes(const Buffer& buffer) const {
  const Bytes bytes = stored_bytes(layout_of(buffer), buffer.type.dtype, buffer.type.shape);
  return round_up(ceil_div(bytes, job.target.tiles.count), job.target.tcm.alignment);
}

Bytes Problem::capacity() const {
  return job.target.tcm.size - job.target.tcm.reserved - job.target.tiles.code.stack_bytes;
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

int chained_input(const TaskGraph& graph, int task) {
  const Kind& maker = graph.kind(task - 1);
  const Kind& reader = graph.kind(task);
  if (!reader.space || !maker.space || maker.outputs.size() != 1 || maker.op->has_side_effects() ||
      maker.space->coverage || maker.space->has_large_temporaries || maker.op->turns(maker.inputs) > 1)
    return -1;
  const int result = graph.tasks[task - 1].results[0];
  const Buffer& buffer = graph.buffers[result];
  const auto& sources = graph.tasks[task].sources;
  const auto shows_it = [&](const std::vector<int>& shown) { return std::ranges::count(shown, result) > 0; };
  if (buffer.uses.size() != 1 || buffer.overwritten || std::ranges::count_if(sources, shows_it) != 1)
    return -1;
  const auto input = std::ranges::find_if(sources, shows_it) - sources.begin();
  const Piece* piece = reader.views[input].sole_piece();
  const bool is_direct = piece != nullptr && piece->view.is_dense() && reader.inputs[input] == buffer.type;
  return is_direct ? static_cast<int>(input) : -1;
}

}  // namespace tilesim::compiler
