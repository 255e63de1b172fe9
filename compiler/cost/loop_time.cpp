#include "compiler/cost/loop_time.hpp"

#include "compiler/lowering/strip_code.hpp"

namespace tilesim::compiler {
namespace {

/// The transfers of a turn at which one loop advances, and all within it start again.
struct Advance {
  double ahead = 0;    ///< Loads that started a turn before.
  double exposed = 0;  ///< Transfers that the tiles wait for from start to end.
  double behind = 0;   ///< Stores that land during later turns.
  int waits = 0;       ///< How many of the exposed ones start only when another has landed.
};

}  // namespace

GroupCost time_loop(const LoopProfile& loop, const Dims& order, Buffering buffering,
                    const tiles::Target& target) {
  // starts[level]: at how many turns that loop, or one outside it, is at a new block. Level 0 is the first
  // turn.
  std::vector<double> starts{1};
  for (const Index axis : order) {
    const bool is_masked = axis == order.back() && loop.reductions.contains(axis);
    starts.push_back(starts.back() *
                     std::max(1.0, static_cast<double>(loop.counts[axis]) * (is_masked ? loop.active : 1)));
  }
  const double turns = starts.back();
  const double first_turn = loop.work / turns;
  const double turn = first_turn + static_cast<double>(target.strip_latency);
  GroupCost cost{.bytes = loop.bytes,
                 .work = loop.work + (turns - 1) * static_cast<double>(target.strip_latency),
                 .body = first_turn,
                 .last_turn = first_turn};
  std::vector<Advance> advances(starts.size());
  for (const LoopProfile::Stream& stream : loop.streams) {
    int deepest = order.size();
    while (deepest > 0 && !stream.axes.contains(order[deepest - 1])) --deepest;
    const double uses = starts[deepest];
    const int buffers = buffers_for(buffering, stream.load_cycles > 0, stream.store_cycles > 0, uses, turns);
    cost.bytes += buffers * stream.bytes;
    cost.dma += uses * (stream.load_cycles + stream.store_cycles);
    cost.work += stream.copy_cycles;
    cost.body += stream.copy_cycles;
    if (stream.load_cycles > 0)
      cost.first_loads.push_back({stream.operand, stream.load_cycles, stream.bytes});
    if (stream.store_cycles > 0) {
      cost.last_stores.cycles += stream.store_cycles;
      cost.last_stores.bytes += buffers * stream.bytes;
    }
    // Between the turns that finish sums, even one buffer has time to empty.
    const bool store_is_hidden = buffers > 1 || (stream.load_cycles == 0 && 2 * uses <= turns);
    for (int level = 1; level <= deepest; ++level) {
      Advance& advance = advances[level];
      (buffers > 1 ? advance.ahead : advance.exposed) += stream.load_cycles;
      (store_is_hidden ? advance.behind : advance.exposed) += stream.store_cycles;
      if (buffers == 1)
        advance.waits = std::max(advance.waits, (stream.load_cycles > 0 ? 1 : 0) +
                                                    (stream.store_cycles > 0 && !store_is_hidden ? 1 : 0));
    }
  }
  const auto setup = static_cast<double>(target.dma.setup);
  for (std::size_t level = 1; level < starts.size(); ++level) {
    const auto& [ahead, exposed, behind, waits] = advances[level];
    // With two buffers, a transfer's start, the transfer and the work on it share two turns.
    const double round_trip = ahead + behind > 0 ? (setup + std::max(ahead, behind) + turn) / 2 : 0;
    cost.body += (starts[level] - starts[level - 1]) *
                 (waits * setup + exposed + std::max({turn, ahead + behind, round_trip}));
  }
  return cost;
}

}  // namespace tilesim::compiler
