#include "tiles/addresses.hpp"

#include <cmath>

#include "base/hash.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::tiles {
namespace {

/// Visits a view's elements in the order in which they are stored, as the first and the count of each run.
void each_run_of(const memory::View& view, const std::function<void(Index, Index)>& visit) {
  if (view.shape.product() == 0) return;
  std::vector<std::pair<Index, Index>> axes;  // Stride and extent.
  Index first = view.offset;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1 || view.strides[axis] == 0) continue;
    if (view.strides[axis] < 0) first += view.strides[axis] * (view.shape[axis] - 1);
    axes.emplace_back(std::abs(view.strides[axis]), view.shape[axis]);
  }
  std::ranges::sort(axes, std::greater());
  Index run = 1;
  for (; !axes.empty() && axes.back().first <= run; axes.pop_back())
    run += axes.back().first * (axes.back().second - 1);
  Dims extents;
  for (const auto& axis : axes) extents.push_back(axis.second);
  Dims index = Dims::filled(extents.size(), 0);
  do {
    Index start = first;
    for (int axis = 0; axis < index.size(); ++axis) start += index[axis] * axes[axis].first;
    visit(start, run);
  } while (advance(index, extents));
}

}  // namespace

std::pair<memory::View, Box> shifted(const Transfer& transfer, const RunPosition& position) {
  memory::View view = transfer.view;
  Box window = transfer.window;
  for (const LoopShift& shift : transfer.shifts) {
    const Index counter = position.counter(shift.depth);
    const Index turn = shift.turn ? shift.turn(position.replica, counter) : counter;
    view.offset += turn * shift.source;
    for (int axis = 0; axis < shift.window.size(); ++axis) window.origin[axis] += turn * shift.window[axis];
  }
  return {view, window};
}

VariableId holder_at(const Program& program, VariableId id, const RunPosition& position) {
  if (!program.variables[id].rotation) return id;
  const auto& [among, depth, pick] = *program.variables[id].rotation;
  const Index counter = position.counter(depth);
  return among[pick ? pick(position.replica, counter) : counter];
}

void list_runs(const LoadedProgram& loaded, const DmaStart& dma, const RunPosition& position,
               const std::function<void(Bytes, Bytes)>& visit) {
  const Program& program = loaded.program;
  for (const Transfer& transfer : dma.transfers) {
    const bool stores = program.variables[transfer.destination].space != memory::Space::Tcm;
    const VariableId id = stores ? transfer.destination : transfer.source;
    const Bytes base = loaded.allocation.addresses[holder_at(program, id, position)].front();
    const double size = element_bytes(program.variables[id]);
    const auto in_bytes = [&](Index first, Index count) {
      const auto begin = static_cast<Bytes>(static_cast<double>(first) * size);
      visit(base + begin, whole_cycles(static_cast<double>(first + count) * size) - begin);
    };
    const auto [view, window] = shifted(transfer, position);
    if (!dma.by_id) {
      each_run_of(stores ? memory::View::dense(program.variables[id].mapping.shape()).sliced(window) : view,
                  in_bytes);
      continue;
    }
    std::uint64_t drawn = 0;
    for (const Index counter : position.counters) mix(drawn, counter);
    memory::View row = view.sliced(0, 0, 1);
    for (Index fetched = ceil_div(view.shape[0] * dma.by_id->rows, dma.by_id->id_count); fetched > 0;
         --fetched) {
      mix(drawn, fetched);
      row.offset = view.offset + static_cast<Index>(drawn % dma.by_id->rows) * view.strides[0];
      each_run_of(row, in_bytes);
    }
  }
}

}  // namespace tilesim::tiles
