#include "tiles/unit_overlap.hpp"

#include <unordered_map>

#include "tiles/liveness.hpp"

namespace tilesim::tiles {
namespace {

/// Over all runs of one op's codelets.
struct OpTime {
  double matrix = 0;
  double vector = 0;
  double hidden = 0;
  std::vector<int> steps;
};

std::vector<OpTime> time_ops(const Program& program, const std::vector<StepPrice>& prices) {
  const std::vector<Index> runs = count_runs(program);
  std::vector<OpTime> ops;
  std::unordered_map<int, std::size_t> op_of_node;
  for (int step = 0; step < std::ssize(prices); ++step) {
    const auto* set = std::get_if<ComputeSet>(&program.steps[step].action);
    if (set == nullptr || prices[step].main_bytes > 0) continue;
    const auto [entry, is_new] = op_of_node.try_emplace(program.steps[step].node, ops.size());
    OpTime& op = is_new ? ops.emplace_back() : ops[entry->second];
    (set->codelet->uses_matrix_unit() ? op.matrix : op.vector) +=
        static_cast<double>(prices[step].tile_cycles) * static_cast<double>(runs[step]);
    op.steps.push_back(step);
  }
  return ops;
}

}  // namespace

void overlap_units(const Program& program, double share, std::vector<StepPrice>& prices) {
  if (share == 0) return;
  std::vector<OpTime> ops = time_ops(program, prices);
  double spare = 0;  // Of the latest product.
  const auto hide = [&](OpTime& op) {
    const double more = std::min(spare, op.vector - op.hidden);
    op.hidden += more;
    spare -= more;
  };
  // The codelets of one op wait for each other, so an op that multiplies hides none of its own vector work.
  for (auto op = ops.begin(); op != ops.end(); ++op) {
    if (op->matrix == 0) {
      hide(*op);
      continue;
    }
    spare = share * op->matrix;
    for (auto before = std::reverse_iterator(op); before != ops.rend() && before->matrix == 0; ++before)
      hide(*before);
  }
  for (const OpTime& op : ops) {
    for (const int step : op.steps) {
      Cycles& cycles = prices[step].tile_cycles;
      if (op.hidden > 0) cycles = whole_cycles(static_cast<double>(cycles) * (1 - op.hidden / op.vector));
    }
  }
}

}  // namespace tilesim::tiles
