#include "kernels/collectives/link_steps.hpp"

namespace tilesim::kernels {

exchange::Pod pod_of(const tiles::Target& target, const PlanOptions& plan, int program) {
  const Cycles on_tiles = target.links.engine ? 0 : target.fabric.sync_latency + target.fabric.latency;
  return {{target.links, std::max(target.chips, plan.chips())},
          plan.copies(),
          {plan.programs(), plan.shards()},
          program,
          target.links.setup + on_tiles,
          target.clock};
}

exchange::Pod pod_of(const Lowering& lowering) {
  return pod_of(lowering.builder.target(), lowering.options, lowering.builder.label.origin.stage);
}

bool uses_main_memory(const tiles::Target& target, const PlanOptions& plan) {
  const bool on_tiles = plan.placement ? plan.placement == Placement::Tcm : target.default_placement == "tcm";
  return !on_tiles && target.main.size > 0 && target.main.bandwidth > 0;
}

tiles::Pick member_at(exchange::RingsPtr rings, Index places) {
  return [rings = std::move(rings), places](int replica, Index) { return rings->member(replica, places); };
}

tiles::Pick block_at(exchange::RingsPtr rings, Index places, Index places_per_turn) {
  return [rings = std::move(rings), places, places_per_turn](int replica, Index turn) {
    return rings->block_of(rings->member(replica, places + places_per_turn * turn));
  };
}

Bytes working_bytes(const tiles::Target& target, const PlanOptions& plan) {
  // The tensor, its copy in the schedule's order, and the buffers for sums.
  constexpr double kCopies = 4;
  constexpr Bytes kLeast = kKiB;
  const double allowed = plan.temporary_memory * static_cast<double>(target.tcm.size) * target.tiles.count;
  return std::max(kLeast, static_cast<Bytes>(allowed / kCopies));
}

VariableId add_result(const Lowering& lowering, const TensorType& type) {
  ProgramBuilder& builder = lowering.builder;
  const tiles::Target& target = builder.target();
  if (!uses_main_memory(target, lowering.options) || type.bytes() <= working_bytes(target, lowering.options))
    return builder.add_variable("result", type.dtype, spread_turned(builder, type), Category::Activations);
  return builder.add_in_main_memory(builder.label.name + "/result", type, Category::Activations);
}

Mapping spread_turned(ProgramBuilder& builder, const TensorType& type) {
  constexpr Index kEvenStride = 2 * 131;
  Mapping mapping = builder.spread(type);
  const int tiles = builder.target().tiles.count;
  if (2 * mapping.grid.span() > tiles)
    mapping.first_tile = static_cast<int>(kEvenStride * std::max(0, builder.label.node) % tiles);
  return mapping;
}

Value sendable(ProgramBuilder& builder, const Value& value) {
  if (builder.is_unplaced(value)) builder.place(value, builder.spread(value.type()));
  if (value.sole_piece() != nullptr) return value;
  return builder.value_of(builder.copy(value, builder.spread(value.type()), Category::ExchangeBuffers));
}

Value pick_along(const Value& value, int axis, tiles::Pick pick, int depth) {
  Piece piece = *value.sole_piece();
  piece.view.shape[axis] = 1;
  piece.shifts.push_back({depth, piece.view.strides[axis], {}, std::move(pick)});
  return {{value.dtype(), piece.view.shape}, {piece}};
}

Slot Slot::picked(int axis, tiles::Pick pick, int depth) const {
  Slot narrower = *this;
  narrower.box.extent[axis] = 1;
  narrower.shifts.push_back({depth, 0, Dims::filled(box.rank(), 0).with(axis, 1), std::move(pick)});
  return narrower;
}

Value Slot::value(const ProgramBuilder& builder) const {
  const tiles::Variable& stored = builder.variable(variable);
  const memory::View all = memory::View::dense(stored.mapping.shape());
  Piece piece{variable, all.sliced(box), Dims::filled(box.rank(), 0)};
  for (const tiles::LoopShift& shift : shifts) {
    const Index axis = std::ranges::find(shift.window, 1) - shift.window.begin();
    piece.shifts.push_back({shift.depth, all.strides[axis], {}, shift.turn});
  }
  return {{stored.dtype, box.extent}, {piece}};
}

void Slot::write(ProgramBuilder& builder, const Value& value) const {
  const auto in_main = [&](VariableId id) { return builder.variable(id).space == memory::Space::Main; };
  // DMA has one end on the tiles.
  const bool by_tiles = in_main(variable) && std::ranges::any_of(value.pieces(), in_main, &Piece::variable);
  const Value near =
      by_tiles
          ? builder.value_of(builder.copy(value, builder.spread(value.type()), Category::ExchangeBuffers))
          : sendable(builder, value);
  Piece piece = *near.sole_piece();
  piece.shifts.insert(piece.shifts.end(), shifts.begin(), shifts.end());
  builder.write({near.type(), {piece}}, variable, box.origin);
}

void Round::add(const Value& value, tiles::Pick to, const Slot& slot, tiles::Pick from) {
  send(value, std::move(to));
  receive(slot, std::move(from));
}

void Round::send(const Value& value, tiles::Pick to) {
  const Piece& piece = *value.sole_piece();
  links_.sends.push_back(
      {{.source = piece.variable, .view = piece.view, .shifts = piece.shifts}, stage_, std::move(to)});
}

void Round::receive(const Slot& slot, tiles::Pick from) {
  links_.receives.push_back(
      {{.destination = slot.variable, .window = slot.box, .shifts = slot.shifts}, stage_, std::move(from)});
}

}  // namespace tilesim::kernels
