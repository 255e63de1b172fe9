#include "compiler/lowering/strips.hpp"

namespace tilesim::compiler {
namespace {

Interval block_at(Index block, Index size, Index extent) {
  return {block * size, std::min(size, extent - block * size)};
}

Interval seen_through(const IndexMap& map, Interval interval) {
  return map.window ? map.window(interval) : interval;
}

/// `own` follows an axis, which `of_axis` makes follow another.
IndexMap composed(const IndexMap& own, const IndexMap& of_axis) {
  if (of_axis.axis < 0) return {};
  if (!own.window || !of_axis.window) return {of_axis.axis, own.window ? own.window : of_axis.window};
  return {of_axis.axis, [own, of_axis](Interval interval) { return own.window(of_axis.window(interval)); }};
}

}  // namespace

Dims loop_order(const IterationSpace& space, const Cut& cut) {
  Dims order;
  const auto place_of = [&](Index axis) {
    return space.axes[axis].kind == IterationAxis::Kind::Reduction ? 2 : axis == cut.innermost ? 1 : 0;
  };
  for (const int place : {0, 1, 2}) {
    for (int axis = 0; axis < cut.blocks.size(); ++axis) {
      if (cut.blocks[axis] < space.axes[axis].extent && place_of(axis) == place) order.push_back(axis);
    }
  }
  return order;
}

Strips::Strips(const TaskGraph& graph, const Group& group, int depth)
    : depth_(depth), blocks_(group.cut.blocks), strides_(blocks_), members_(group.last - group.first + 1) {
  for (int member = 0; member < std::ssize(members_); ++member)
    members_[member].kind = &graph.kind(group.first + member);
  for (int axis = 0; axis < blocks_.size(); ++axis) {
    counts_.push_back(ceil_div(space().axes[axis].extent, blocks_[axis]));
    members_.back().axes.push_back({axis});
  }
  order_ = loop_order(space(), group.cut);
  Index stride = 1;
  for (int level = order_.size() - 1; level >= 0; --level)
    strides_[order_[level]] = std::exchange(stride, stride * counts_[order_[level]]);

  follow(members_.back());
  for (int member = static_cast<int>(members_.size()) - 2; member >= 0; --member) {
    Member& maker = members_[member];
    const IterationSpace& own = *maker.kind->space;
    maker.result = members_[member + 1].inputs[chained_input(graph, group.first + member + 1)];
    maker.axes.resize(own.axes.size());
    for (std::size_t dimension = 0; dimension < maker.result.size(); ++dimension) {
      if (const int axis = own.outputs[0][dimension].axis; axis >= 0)
        maker.axes[axis] = maker.result[dimension];
    }
    follow(maker);
  }
}

void Strips::follow(Member& member) const {
  const IterationSpace& own = *member.kind->space;
  for (const OperandMap& input : own.inputs) {
    OperandMap& maps = member.inputs.emplace_back();
    for (const IndexMap& map : input) {
      maps.push_back(map.axis < 0 ? IndexMap{} : composed(map, member.axes[map.axis]));
      // A window over an axis that stays whole may still leave the dimension's end out.
      if (map.axis >= 0 && maps.back().axis < 0 && map.window)
        maps.back() = {0, [all = map.window({0, own.axes[map.axis].extent})](Interval) { return all; }};
    }
  }
}

template <typename Holds>
bool Strips::holds_for_every_block(const IndexMap& map, Holds holds) const {
  if (map.axis < 0) return true;
  // Without a window, all blocks but the last begin and end as the first does.
  const Index count = counts_[map.axis];
  for (Index block = 0; block < (map.window ? count : 1); ++block) {
    if (!holds(seen_through(map, block_at(block, blocks_[map.axis], space().axes[map.axis].extent))))
      return false;
  }
  return true;
}

bool Strips::are_possible() const {
  for (auto reader = members_.rbegin(); reader != members_.rend(); ++reader) {
    const Member& member = *reader;
    const IterationSpace& own = *member.kind->space;
    for (std::size_t dimension = 0; dimension < member.result.size(); ++dimension) {
      const Index extent = member.kind->outputs[0].shape[static_cast<Index>(dimension)];
      const int axis = own.outputs[0][dimension].axis;
      const Index grain = axis < 0 ? extent : own.axes[axis].grain;
      const auto is_in_grains = [&](Interval part) {
        return part.begin % grain == 0 && (part.end() % grain == 0 || part.end() == extent);
      };
      if (grain > 1 && !holds_for_every_block(member.result[dimension], is_in_grains)) return false;
    }
    for (const OperandMap& input : member.inputs) {
      for (const IndexMap& map : input) {
        if (!holds_for_every_block(map, [](Interval part) { return part.extent > 0; })) return false;
      }
    }
  }
  return true;
}

bool Strips::is_reduction(Index axis) const {
  return space().axes[axis].kind == IterationAxis::Kind::Reduction;
}

Index Strips::strips_per_sum() const {
  Index strips = 1;
  for (const Index axis : order_) strips *= is_reduction(axis) ? counts_[axis] : 1;
  return strips;
}

Dims Strips::position_of(Index number) const {
  Dims position = Dims::filled(counts_.size(), 0);
  for (const Index axis : order_) position[axis] = number / strides_[axis] % counts_[axis];
  return position;
}

Box Strips::box(const Dims& position) const {
  Box box{position, position};
  for (int axis = 0; axis < position.size(); ++axis) {
    const Interval block = block_at(position[axis], blocks_[axis], space().axes[axis].extent);
    box.origin[axis] = block.begin;
    box.extent[axis] = block.extent;
  }
  return box;
}

Coverage Strips::coverage(const Dims& position) const {
  return space().coverage ? space().coverage(box(position)) : Coverage::All;
}

void Strips::run_only(std::vector<Index> numbers) {
  numbers_ = std::make_shared<const std::vector<Index>>(std::move(numbers));
}

tiles::Pick Strips::begin_at_turn(const IndexMap& map, Index origin) const {
  return [map, origin, numbers = numbers_, stride = strides_[map.axis], count = counts_[map.axis],
          size = blocks_[map.axis], extent = space().axes[map.axis].extent](int /*replica*/, Index turn) {
    const Index block = (numbers ? (*numbers)[turn] : turn) / stride % count;
    return seen_through(map, block_at(block, size, extent)).begin - origin;
  };
}

OpPtr Strips::op(int member, const Strip& strip) const {
  const Member& own = members_[member];
  Part part{IterationSpace::box_of(own.axes, own.kind->space->extents(), box(strip.position))};
  for (int axis = 0; axis < part.box.rank(); ++axis) {
    const IndexMap& map = own.axes[axis];
    part.origin.push_back(moves(map) ? tiles::LoopIndex{0, {{depth_, begin_at_turn(map, 0)}}}
                                     : tiles::LoopIndex{part.box.origin[axis]});
  }
  if (&own == &members_.back()) {
    part.coverage = strip.coverage;
    part.continues = strip.continues;
    part.finishes = strip.finishes;
  }
  const OpPtr op = own.kind->op->part(own.kind->inputs, part);
  return op ? op : own.kind->op;
}

Value Strips::input(int member, int input, const Value& whole, const Dims& position) const {
  const OperandMap& maps = members_[member].inputs[input];
  const Box read = IterationSpace::box_of(maps, whole.shape(), box(position));
  std::vector<Piece> pieces;
  for (const Piece& piece : whole.pieces()) {
    const Value part = Value(whole.type(), {piece}).sliced(read);
    if (part.pieces().empty()) continue;
    Piece& moving = pieces.emplace_back(part.pieces()[0]);
    for (int dimension = 0; dimension < read.rank(); ++dimension) {
      const Index stride = piece.view.strides[dimension];
      if (moves(maps[dimension]) && stride != 0)
        moving.shifts.push_back({depth_, stride, {}, begin_at_turn(maps[dimension], read.origin[dimension])});
    }
  }
  return {{whole.dtype(), read.extent}, std::move(pieces), whole.fill()};
}

void Strips::describe_input(Fingerprint& print, int member, int input, const Value& whole,
                            const Dims& position) const {
  const Box read = IterationSpace::box_of(members_[member].inputs[input], whole.shape(), box(position));
  print.add(read.extent);
  for (const Piece& piece : whole.pieces()) {
    for (int dimension = 0; dimension < read.rank(); ++dimension) {
      const Index begin = std::max(piece.origin[dimension], read.origin[dimension]);
      const Index extent = std::min(piece.box().end(dimension), read.end(dimension)) - begin;
      print.add(std::max<Index>(0, extent), extent > 0 ? begin - read.origin[dimension] : 0);
    }
  }
}

Strips::Window Strips::output(int output, const Dims& position) const {
  const OperandMap& maps = space().outputs[output];
  Window window{
      IterationSpace::box_of(maps, members_.back().kind->outputs[output].shape, box(position)).origin};
  const Dims zero = Dims::filled(window.origin.size(), 0);
  for (int dimension = 0; dimension < zero.size(); ++dimension) {
    if (moves(maps[dimension]))
      window.shifts.push_back(
          {depth_, 0, zero.with(dimension, 1), begin_at_turn(maps[dimension], window.origin[dimension])});
  }
  return window;
}

}  // namespace tilesim::compiler
