// A collective as work for the link engine. Its sums grow in place, in a matrix with a row for each member.
#include "kernels/collectives/group_op.hpp"
#include "kernels/collectives/rounds.hpp"

namespace tilesim::kernels {
namespace {

using Legs = std::vector<tiles::LinkLeg>;

/// Queues that differ only by this are one queue, which costs time and no more.
constexpr int kQueues = 1 << 12;
/// After those of a pipeline's stages.
constexpr int kFirstEngineChannel = 1 << 13;

tiles::LinkLeg adding(tiles::LinkLeg leg) {
  for (tiles::LinkEnd& end : leg.receives) end.adds = true;
  return leg;
}

/// One transfer to and from each other member, the farthest first. `sent` and `landing` are given the block
/// of that member.
template <typename Sent, typename Landing>
tiles::LinkLeg with_each_member(const ProgramBuilder& builder, const exchange::RingsPtr& group, Sent sent,
                                Landing landing) {
  Round round(builder);
  for (int distance = group->size() / 2; distance > 0; --distance) {
    for (const int places : {distance, -distance}) {
      if (2 * places == -group->size()) continue;
      round.add(sent(block_at(group, places)).value(builder), member_at(group, places),
                landing(block_at(group, -places)), member_at(group, -places));
    }
  }
  return round.leg(1);
}

Legs direct_legs(const ProgramBuilder& builder, const exchange::RingsPtr& group, GroupOp::Kind kind,
                 const Slot& matrix, const Slot& result) {
  using enum GroupOp::Kind;
  const auto theirs = [&](const tiles::Pick& block) { return matrix.picked(0, block); };
  const auto own = [&](const tiles::Pick& /*block*/) { return matrix.picked(0, block_at(group, 0)); };
  if (kind == AllToAll)
    return {with_each_member(builder, group, theirs,
                             [&](const tiles::Pick& block) { return result.picked(0, block); })};
  Legs legs;
  if (kind != AllGather) legs.push_back(adding(with_each_member(builder, group, theirs, own)));
  if (kind != ReduceScatter) legs.push_back(with_each_member(builder, group, own, theirs));
  return legs;
}

/// In its first turn a member passes on the block of the one `behind` places up its ring, and then each block
/// that it has just received.
tiles::LinkLeg ring_leg(const ProgramBuilder& builder, const exchange::Schedule& schedule,
                        const exchange::Lane& lane, int phase, Slot blocks, Index behind) {
  for (int earlier = 0; earlier < phase; ++earlier)
    blocks = blocks.picked(lane.levels[earlier], block_at(schedule.levels[lane.levels[earlier]], 0));
  const exchange::RingsPtr& rings = schedule.levels[lane.levels[phase]];
  const auto block = [&](Index places) {
    return blocks.picked(lane.levels[phase], block_at(rings, -lane.direction * places, -lane.direction));
  };
  Round round(builder);
  round.add(block(behind).value(builder), member_at(rings, lane.direction), block(behind + 1),
            member_at(rings, -lane.direction));
  return round.leg(rings->size() - 1);
}

std::vector<Legs> ring_lanes(const ProgramBuilder& builder, const exchange::Schedule& schedule,
                             GroupOp::Kind kind, const Slot& matrix) {
  std::vector<Legs> lanes;
  for (const memory::Cut& cut : memory::cut_evenly(matrix.box.extent.back(), std::ssize(schedule.lanes), 1)) {
    const exchange::Lane& lane = schedule.lanes[lanes.size()];
    Slot columns = matrix;
    columns.box.origin.back() = cut.begin;
    columns.box.extent.back() = cut.size();
    Legs& legs = lanes.emplace_back();
    const int phases = static_cast<int>(lane.levels.size());
    for (int phase = 0; phase < phases && kind != GroupOp::Kind::AllGather; ++phase)
      legs.push_back(adding(ring_leg(builder, schedule, lane, phase, columns, 1)));
    for (int phase = phases - 1; phase >= 0 && kind != GroupOp::Kind::ReduceScatter; --phase)
      legs.push_back(ring_leg(builder, schedule, lane, phase, columns, 0));
  }
  return lanes;
}

tiles::Pick row_of_member(const exchange::Schedule& schedule) {
  return [levels = schedule.levels](int replica, Index) {
    Index row = 0;
    for (const exchange::RingsPtr& level : levels) row = row * level->size() + level->block_of(replica);
    return row;
  };
}

}  // namespace

Value GroupOp::lower_for_engine(const Lowering& lowering, const exchange::Schedule& schedule) const {
  ProgramBuilder& builder = lowering.builder;
  const Value& input = lowering.inputs[0];
  const TensorType& type = lowering.outputs[0];
  if (builder.is_unplaced(input)) builder.place(input, builder.spread(input.type()));
  const Index columns = kind_ == Kind::AllReduce ? ceil_div(type.shape[0], members()) : type.shape[1];
  const TensorType rows{type.dtype, Rounds(builder, schedule).shape_by_levels(columns)};
  const bool has_own_result = kind_ == Kind::AllToAll || kind_ == Kind::ReduceScatter;
  const bool in_background = runs_in_background(builder.target(), lowering.options);
  const auto add_variable = [&](const TensorType& own) {
    return in_background
               ? builder.add_in_main_memory(builder.label.name + "/result", own, Category::Activations)
               : add_result(lowering, own);
  };

  tiles::EngineWork work{
      .input_type = input.type(),
      .input_fill = input.fill(),
      .input_is_own_row = kind_ == Kind::AllGather,
      .matrix = add_variable(rows),
      .own_row = row_of_member(schedule),
      .scale = scale_,
      .queue = static_cast<int>((among_.team->digest() + static_cast<int>(kind_)) % kQueues),
      .may_overlap = lowering.options.overlap_collectives};
  work.result = has_own_result ? add_variable(type) : work.matrix;
  if (has_own_result) builder.program().variables[work.matrix].category = Category::ExchangeBuffers;
  for (const Piece& piece : input.pieces())
    work.input.push_back({piece.variable, piece.view, 0, piece.box(), piece.shifts});
  const Slot matrix = Slot::whole(builder, work.matrix);
  const Slot result = Slot::whole(builder, work.result);
  work.lanes = schedule.lanes.empty()
                   ? std::vector<Legs>{direct_legs(builder, schedule.levels[0], kind_, matrix, result)}
                   : ring_lanes(builder, schedule, kind_, matrix);
  for (int channel = kFirstEngineChannel + work.queue * tiles::EngineWork::kMostLanes;
       Legs & legs : work.lanes) {
    for (tiles::LinkLeg& leg : legs) {
      for (tiles::LinkEnd& end : leg.sends) end.channel = channel;
      for (tiles::LinkEnd& end : leg.receives) end.channel = channel;
    }
    ++channel;
  }
  wait_for(builder, {builder.add_step(
                        tiles::LinkStart{.delay = barrier_and_setup(lowering), .engine = std::move(work)},
                        "start the link engine")});
  if (kind_ != Kind::AllReduce) return {result.variable, type};
  return Value(result.variable, {type.dtype, {rows.shape.product()}}).sliced(0, 0, type.shape[0]);
}

}  // namespace tilesim::kernels
