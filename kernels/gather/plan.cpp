#include "kernels/gather/plan.hpp"

#include <functional>

namespace tilesim::kernels {
namespace {

constexpr Index kMostTurns = 16;

struct Estimate {
  Cycles cycles = 0;
  Bytes bytes = 0;
};

/// The fullest tile's part of each axis, in one turn.
struct SliceCell {
  Index rows;
  Index columns;
  Index ids;
};

/// 1, 2, 3, 4, 6, 9, ... and `most` itself.
std::vector<Index> part_counts(Index most) {
  std::vector<Index> counts;
  for (Index count = 1; count < most; count += std::max<Index>(1, count / 2)) counts.push_back(count);
  counts.push_back(most);
  return counts;
}

/// For one tile to receive a cell. Rows too short for the fabric are packed by their sender first.
Cycles moving_cycles(const tiles::Target& target, const TensorType& cell, const SlicePlan& plan) {
  const exchange::FabricSpec& fabric = target.fabric;
  const auto row = static_cast<double>(bytes_of(cell.dtype, cell.shape.back()));
  const bool packed = plan.columns > 1 && row < fabric.cycles_per_fragment * fabric.bytes_per_cycle;
  return cycles_at(cell.bytes(), fabric.bytes_per_cycle) +
         (packed ? cycles_at(cell.bytes(), target.tiles.copy_bytes_per_cycle) : 0);
}

Cycles exchange_cycles(const tiles::Target& target, const TensorType& cell, const SlicePlan& plan) {
  return target.fabric.sync_latency + target.fabric.latency + moving_cycles(target, cell, plan);
}

/// To exchange a cell of partial results and sum as much.
Estimate summing(const tiles::Target& target, const TensorType& cell, const SlicePlan& plan) {
  const Index vectors = ceil_div(cell.bytes(), target.tiles.vector.bytes * target.tiles.vector.workers);
  return {exchange_cycles(target, cell, plan) + slot_cycles(target.tiles, static_cast<double>(vectors)),
          2 * cell.bytes()};
}

std::vector<Variant> search_splits(
    const SliceProblem& problem, const tiles::Target& target,
    const std::function<Estimate(const SlicePlan&, const SliceCell&)>& estimate) {
  const Index tiles = target.tiles.count;
  const Index grain = vector_lanes(target.tiles, problem.dtype);
  const Index column_grains = ceil_div(problem.columns, grain);
  std::vector<std::pair<Estimate, SlicePlan>> points;
  for (const Index columns : part_counts(std::min(tiles, column_grains))) {
    for (const Index rows : part_counts(std::min(tiles / columns, problem.part.rows))) {
      for (const Index ids : part_counts(std::min(tiles / columns / rows, problem.ids))) {
        for (Index turns = 1; turns <= kMostTurns && turns * ids <= problem.ids; turns *= 4) {
          const SlicePlan plan{rows, columns, ids, turns};
          const SliceCell cell{ceil_div(problem.part.rows, rows),
                               std::min(problem.columns, ceil_div(column_grains, columns) * grain),
                               ceil_div(problem.ids, ids * turns)};
          points.emplace_back(estimate(plan, cell), plan);
        }
      }
    }
  }
  std::stable_sort(points.begin(), points.end(), [](const auto& a, const auto& b) {
    return std::pair(a.first.cycles, a.first.bytes) < std::pair(b.first.cycles, b.first.bytes);
  });
  std::vector<Variant> front;
  for (const auto& [cost, plan] : points) {
    if (!front.empty() && cost.bytes >= front.back().temporary_bytes) continue;
    front.push_back({cost.cycles, cost.bytes,
                     fmt::format("rows / {}, columns / {}, ids / {}, {} turns", plan.rows, plan.columns,
                                 plan.ids, plan.turns),
                     std::make_shared<SlicePlan>(plan)});
  }
  return front;
}

}  // namespace

std::vector<Variant> plan_lookup(const SliceProblem& problem, const tiles::Target& target) {
  const tiles::CodeletPtr codelet = lookup_codelet(problem.part);
  const Bytes even_share =
      TensorType{problem.dtype, {problem.part.rows, problem.columns}}.bytes() / target.tiles.count;
  return search_splits(problem, target, [&](const SlicePlan& plan, const SliceCell& cell) {
    const TensorType table{problem.dtype, {cell.rows, cell.columns}};
    const TensorType ids{DType::Int32, {cell.ids}};
    const TensorType found{problem.dtype, {1, cell.ids, cell.columns}};
    // A whole table without copies is created in this layout, and only its unevenness is charged.
    const bool copied = plan.ids > 1 || problem.part.rows < problem.part.table_rows;
    const Bytes extra_table = table.bytes() - (copied ? 0 : even_share);
    const Cycles arranging =
        copied ? moving_cycles(target, table, plan) : cycles_at(extra_table, target.fabric.bytes_per_cycle);
    const Estimate picking =
        plan.rows > 1 ? summing(target, found, plan) : Estimate{0, plan.turns * found.bytes()};
    const Cycles turn = exchange_cycles(target, ids, {}) +
                        codelet->cost({{table, ids}, {found}}, target.tiles).cycles + picking.cycles;
    return Estimate{arranging + plan.turns * turn, extra_table + ids.bytes() + picking.bytes};
  });
}

std::vector<Variant> plan_scatter_add(const SliceProblem& problem, const tiles::Target& target) {
  const tiles::CodeletPtr codelet = scatter_add_codelet(problem.part);
  return search_splits(problem, target, [&](const SlicePlan& plan, const SliceCell& cell) {
    const bool has_partials = plan.ids * plan.turns > 1;
    const TensorType table{has_partials ? DType::Float32 : problem.dtype, {1, cell.rows, cell.columns}};
    const TensorType ids{DType::Int32, {cell.ids}};
    const TensorType rows{problem.dtype, {cell.ids, cell.columns}};
    const Estimate merging = has_partials ? summing(target, table, plan) : Estimate{0, table.bytes()};
    const Cycles turn = exchange_cycles(target, rows, plan) + moving_cycles(target, ids, {}) +
                        codelet->cost({{rows, ids}, {table}}, target.tiles).cycles;
    return Estimate{plan.turns * turn + merging.cycles, ids.bytes() + rows.bytes() + merging.bytes};
  });
}

}  // namespace tilesim::kernels
