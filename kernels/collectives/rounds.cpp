#include "kernels/collectives/rounds.hpp"

#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {
namespace {

tiles::Pick member_at(exchange::RingsPtr rings, Index places) {
  return [rings = std::move(rings), places](int replica, Index) { return rings->member(replica, places); };
}

tiles::Pick block_at(exchange::RingsPtr rings, Index places, Index places_per_turn = 0) {
  return [rings = std::move(rings), places, places_per_turn](int replica, Index turn) {
    return rings->block_of(rings->member(replica, places + places_per_turn * turn));
  };
}

}  // namespace

Dims Rounds::shape_by_levels(Index columns) const {
  Dims shape;
  for (const exchange::RingsPtr& level : schedule_.levels) shape.push_back(level->size());
  return shape.joined({columns});
}

Slot Rounds::own_row(Slot matrix) const {
  for (int level = 0; level < std::ssize(schedule_.levels); ++level)
    matrix = matrix.picked(level, block_at(schedule_.levels[level], 0));
  return matrix;
}

memory::AxisCuts Rounds::lanes_of(Index columns) const {
  return memory::cut_evenly(columns, std::ssize(schedule_.lanes), 1);
}

std::vector<int> Rounds::under_way(const exchange::Stint& stint, std::size_t lanes) const {
  std::vector<int> busy = stint.lanes;
  std::erase_if(busy, [&](int lane) { return std::cmp_greater_equal(lane, lanes); });
  return busy;
}

tiles::Pick Rounds::block_behind(int lane, int phase, Index behind) const {
  const auto& [levels, direction] = schedule_.lanes[lane];
  return block_at(schedule_.levels[levels[phase]], -direction * behind, -direction);
}

tiles::Pick Rounds::neighbour(int lane, int phase, int places) const {
  const auto& [levels, direction] = schedule_.lanes[lane];
  return member_at(schedule_.levels[levels[phase]], Index{direction} * places);
}

tiles::Wait Rounds::start_swap(const Value& matrix, const Slot& result) {
  const exchange::RingsPtr& group = schedule_.levels.front();
  Round round(builder_);
  // The farthest first: they are still on their way while links carry the nearer ones.
  for (int distance = group->size() / 2; distance > 0; --distance) {
    for (const int places : {distance, -distance}) {
      if (2 * places == -group->size()) continue;
      round.add(pick_along(matrix, 0, block_at(group, places)), member_at(group, places),
                result.picked(0, block_at(group, -places)), member_at(group, -places));
    }
  }
  return round.start(builder_);
}

Value Rounds::kept_row(const Value& matrix) const {
  return pick_along(matrix, 0, block_at(schedule_.levels.front(), 0));
}

Value Rounds::sum_directly(const Value& matrix) {
  const Value rows = sendable(builder_, matrix);
  const Slot inbox =
      Slot::whole(builder_, builder_.add_variable("inbox", rows.dtype(), builder_.spread(rows.type(), {0}),
                                                  Category::ExchangeBuffers));
  const tiles::Wait swap = start_swap(rows, inbox);
  own_row(inbox).write(builder_, kept_row(rows));
  wait_for(builder_, swap);
  const FusedReduction sum{Reduction::Sum, {0}, {Expr::operand(0)}, {{Expr::operand(0), rows.dtype()}}};
  return lower_reduce(builder_, "sum", {inbox.value(builder_)}, sum).front();
}

void Rounds::begin_phase(int phase, std::vector<Summing>& lanes) {
  std::vector<Need> first_blocks;
  for (int number = 0; number < std::ssize(lanes); ++number) {
    Summing& lane = lanes[number];
    const std::vector<int>& levels = schedule_.lanes[number].levels;
    if (phase > 0) lane.blocks = builder_.value_of(lane.sum);
    const Value block = pick_along(lane.blocks, levels[phase], block_behind(number, phase, 1));
    // Every tile has a part of each block that the next phase picks, so that all turns cost the same.
    const Mapping mapping =
        builder_.spread(block.type(), phase + 1 < std::ssize(levels) ? Dims{levels[phase + 1]} : Dims{});
    lane.inbox = builder_.add_variable("inbox", block.dtype(), mapping, Category::ExchangeBuffers);
    first_blocks.push_back({block, mapping});
  }
  const std::vector<VariableId> sums = builder_.gather(first_blocks);
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane].sum = sums[lane];
}

void Rounds::sum_round(const exchange::Stint& stint, const std::vector<Summing>& lanes) {
  const std::vector<int> busy = under_way(stint, lanes.size());
  const int depth = builder_.begin_loop(stint.rounds);
  Round round(builder_);
  std::vector<Need> own_blocks;
  for (const int number : busy) {
    const Summing& lane = lanes[number];
    round.add(builder_.value_of(lane.sum), neighbour(number, stint.phase, 1),
              Slot::whole(builder_, lane.inbox), neighbour(number, stint.phase, -1));
    own_blocks.push_back({pick_along(lane.blocks, schedule_.lanes[number].levels[stint.phase],
                                     block_behind(number, stint.phase, stint.first_round + 2), depth),
                          builder_.variable(lane.sum).mapping});
  }
  const tiles::Wait passing = round.start(builder_);
  const std::vector<VariableId> own = builder_.gather(own_blocks);
  wait_for(builder_, passing);
  for (std::size_t i = 0; i < busy.size(); ++i) {
    const Value sum = builder_.value_of(lanes[busy[i]].sum);
    lower_map(builder_, "add", {builder_.value_of(lanes[busy[i]].inbox), builder_.value_of(own[i]), sum},
              {{Expr::operand(0) + Expr::operand(1), sum.dtype(), 2}});
  }
  builder_.end_loop();
}

Value Rounds::reduce_scatter(const Value& matrix) {
  if (schedule_.lanes.empty()) return sum_directly(matrix);
  const Value all = sendable(builder_, builder_.reshape(matrix, shape_by_levels(matrix.shape()[1])));
  const bool by_dma = builder_.variable(all.sole_piece()->variable).space == memory::Space::Main;
  std::vector<Summing> lanes;
  for (const memory::Cut& cut : lanes_of(matrix.shape()[1])) {
    const Value blocks = all.sliced(std::ssize(schedule_.levels), cut.begin, cut.size());
    const Dims first_level{schedule_.lanes[lanes.size()].levels.front()};
    lanes.push_back(
        {by_dma ? blocks
                : builder_.value_of(builder_.copy(blocks, builder_.spread(blocks.type(), first_level),
                                                  Category::ExchangeBuffers))});
  }
  for (const exchange::Stint& stint : schedule_.stints()) {
    if (stint.first_round == 0) begin_phase(stint.phase, lanes);
    if (!under_way(stint, lanes.size()).empty()) sum_round(stint, lanes);
  }
  Values sums;
  for (const Summing& lane : lanes) {
    const Value sum = builder_.value_of(lane.sum);
    sums.push_back(builder_.reshape(sum, {1, sum.shape().back()}));
  }
  return Value::concatenate(sums, 1).value();
}

void Rounds::all_gather(const Slot& matrix) {
  const int columns = matrix.box.rank() - 1;
  if (schedule_.lanes.empty())
    return wait_for(builder_,
                    start_swap(own_row(matrix).value(builder_).broadcast(matrix.box.extent), matrix));
  const memory::AxisCuts cuts = lanes_of(matrix.box.extent[columns]);
  std::vector<exchange::Stint> stints = schedule_.stints();
  std::ranges::stable_sort(stints, std::greater(), &exchange::Stint::phase);
  for (const exchange::Stint& stint : stints) {
    const int depth = builder_.begin_loop(stint.rounds);
    Round round(builder_);
    for (const int number : under_way(stint, cuts.size())) {
      const std::vector<int>& levels = schedule_.lanes[number].levels;
      Slot known = matrix;
      known.box.origin[columns] += cuts[number].begin;
      known.box.extent[columns] = cuts[number].size();
      for (int later = 0; later < stint.phase; ++later)
        known = known.picked(levels[later], block_at(schedule_.levels[levels[later]], 0));
      const auto block = [&](Index behind) {
        return known.picked(levels[stint.phase],
                            block_behind(number, stint.phase, stint.first_round + behind), depth);
      };
      round.add(block(0).value(builder_), neighbour(number, stint.phase, 1), block(1),
                neighbour(number, stint.phase, -1));
    }
    wait_for(builder_, round.start(builder_));
    builder_.end_loop();
  }
}

}  // namespace tilesim::kernels
