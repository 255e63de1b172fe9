#include "kernels/collectives/rounds.hpp"

#include "kernels/reduce/reduce.hpp"

namespace tilesim::kernels {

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

void Rounds::run_stint(const exchange::Stint& stint, std::size_t lanes, const LegStarter& start) {
  struct Progress {
    Leg leg;
    Index finished = 0;
    std::function<void()> finish;
  };
  const int depth = builder_.begin_loop(stint.turns);
  std::vector<Progress> convoys;
  for (const exchange::Convoy& convoy : stint.convoys) {
    Leg leg{stint.phase, convoy.lanes, convoy.first_round, convoy.pace, depth};
    std::erase_if(leg.lanes, [&](int lane) { return std::cmp_greater_equal(lane, lanes); });
    if (!leg.lanes.empty()) convoys.push_back({leg, 0, start(leg)});
  }
  while (!convoys.empty()) {
    const auto next = std::ranges::min_element(convoys, [](const Progress& a, const Progress& b) {
      return (a.finished + 1) * b.leg.pace < (b.finished + 1) * a.leg.pace;
    });
    next->finish();
    ++next->leg.first_round;
    if (++next->finished < next->leg.pace) {
      next->finish = start(next->leg);
    } else {
      convoys.erase(next);
    }
  }
  builder_.end_loop();
}

tiles::Pick Rounds::block_behind(const Leg& leg, int lane, Index behind) const {
  const auto& [levels, direction] = schedule_.lanes[lane];
  return block_at(schedule_.levels[levels[leg.phase]], -direction * (leg.first_round + behind),
                  -direction * leg.pace);
}

tiles::Pick Rounds::neighbour(const Leg& leg, int lane, int places) const {
  const auto& [levels, direction] = schedule_.lanes[lane];
  return member_at(schedule_.levels[levels[leg.phase]], Index{direction} * places);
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
    const Value block = pick_along(lane.blocks, levels[phase], block_behind({phase}, number, 1));
    // Every tile has a part of each block that the next phase picks, so that all turns cost the same.
    const Mapping mapping =
        builder_.spread(block.type(), phase + 1 < std::ssize(levels) ? Dims{levels[phase + 1]} : Dims{});
    lane.inbox = builder_.add_variable("inbox", block.dtype(), mapping, Category::ExchangeBuffers);
    first_blocks.push_back({block, mapping});
  }
  const std::vector<VariableId> sums = builder_.gather(first_blocks);
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane].sum = sums[lane];
}

std::function<void()> Rounds::start_sums(const Leg& leg, const std::vector<Summing>& lanes) {
  Round round(builder_);
  std::vector<Need> own_blocks;
  for (const int number : leg.lanes) {
    const Summing& lane = lanes[number];
    round.add(builder_.value_of(lane.sum), neighbour(leg, number, 1), Slot::whole(builder_, lane.inbox),
              neighbour(leg, number, -1));
    own_blocks.push_back({pick_along(lane.blocks, schedule_.lanes[number].levels[leg.phase],
                                     block_behind(leg, number, 2), leg.depth),
                          builder_.variable(lane.sum).mapping});
  }
  const tiles::Wait passing = round.start(builder_);
  return [this, &lanes, busy = leg.lanes, passing, own = builder_.gather(own_blocks)] {
    wait_for(builder_, passing);
    for (std::size_t i = 0; i < busy.size(); ++i) {
      const Value sum = builder_.value_of(lanes[busy[i]].sum);
      lower_map(builder_, "add", {builder_.value_of(lanes[busy[i]].inbox), builder_.value_of(own[i]), sum},
                {{Expr::operand(0) + Expr::operand(1), sum.dtype(), 2}});
    }
  };
}

Value Rounds::reduce_scatter(const Value& matrix) {
  if (schedule_.lanes.empty()) return sum_directly(matrix);
  const Value all = sendable(builder_, builder_.reshape(matrix, shape_by_levels(matrix.shape()[1])));
  std::vector<Summing> lanes;
  std::vector<Need> staged;
  for (const memory::Cut& cut : lanes_of(matrix.shape()[1])) {
    const Value blocks = all.sliced(std::ssize(schedule_.levels), cut.begin, cut.size());
    const Dims first_level{schedule_.lanes[lanes.size()].levels.front()};
    if (!is_read_by_dma(all)) staged.push_back({blocks, builder_.spread(blocks.type(), first_level)});
    lanes.push_back({blocks});
  }
  for (int lane = 0; const VariableId id : builder_.gather(staged))
    lanes[lane++].blocks = builder_.value_of(id);
  for (int phase = -1; const exchange::Stint& stint : schedule_.stints()) {
    if (std::exchange(phase, stint.phase) != stint.phase) begin_phase(phase, lanes);
    run_stint(stint, lanes.size(), [&](const Leg& leg) { return start_sums(leg, lanes); });
  }
  Values sums;
  for (const Summing& lane : lanes) {
    const Value sum = builder_.value_of(lane.sum);
    sums.push_back(builder_.reshape(sum, {1, sum.shape().back()}));
  }
  return Value::concatenate(sums, 1).value();
}

std::function<void()> Rounds::start_passing(const Leg& leg, const Slot& matrix) {
  const memory::AxisCuts cuts = lanes_of(matrix.box.extent.back());
  Round round(builder_);
  for (const int number : leg.lanes) {
    const std::vector<int>& levels = schedule_.lanes[number].levels;
    Slot known = matrix;
    known.box.origin.back() += cuts[number].begin;
    known.box.extent.back() = cuts[number].size();
    for (int later = 0; later < leg.phase; ++later)
      known = known.picked(levels[later], block_at(schedule_.levels[levels[later]], 0));
    const auto block = [&](Index behind) {
      return known.picked(levels[leg.phase], block_behind(leg, number, behind), leg.depth);
    };
    round.add(block(0).value(builder_), neighbour(leg, number, 1), block(1), neighbour(leg, number, -1));
  }
  return [this, passing = round.start(builder_)] { wait_for(builder_, passing); };
}

void Rounds::all_gather(const Slot& matrix) {
  if (schedule_.lanes.empty())
    return wait_for(builder_,
                    start_swap(own_row(matrix).value(builder_).broadcast(matrix.box.extent), matrix));
  std::vector<exchange::Stint> stints = schedule_.stints();
  std::ranges::stable_sort(stints, std::greater(), &exchange::Stint::phase);
  for (const exchange::Stint& stint : stints)
    run_stint(stint, lanes_of(matrix.box.extent.back()).size(),
              [&](const Leg& leg) { return start_passing(leg, matrix); });
}

Index Rounds::rows_on_tiles(const Value& matrix) const {
  const Index rows = matrix.shape()[0];
  if (schedule_.lanes.empty() || !is_read_by_dma(matrix)) return rows;
  const auto first_ring = [&](const exchange::Lane& lane) {
    return schedule_.levels[lane.levels.front()]->size();
  };
  return rows / first_ring(std::ranges::min(schedule_.lanes, {}, first_ring));
}

bool Rounds::is_read_by_dma(const Value& value) const {
  return value.sole_piece() != nullptr &&
         builder_.variable(value.sole_piece()->variable).space == memory::Space::Main;
}

}  // namespace tilesim::kernels
