// The builder's variables, mappings and steps. gather.cpp holds its data movement.
#include "graph/program_builder.hpp"

namespace tilesim::graph {
namespace {

/// The least that is worth a tile of its own. Published: PopLibs' default for a linear mapping.
constexpr Bytes kLeastCellBytes = 128;
/// The least share of a weight that several tiles read. Smaller ones cost more exchange code than they
/// balance.
constexpr Bytes kLeastSharedBytes = 512;
/// Successive grids that leave tiles empty start this far apart, so that they leave different ones empty.
constexpr int kSparseGridStep = 38;

}  // namespace

std::optional<Value> Frame::enter(const Value& value) const {
  return value.broadcast(shape).transposed(order).reshaped(mapping.shape());
}

Value Frame::leave(const Value& value) const {
  const std::optional<Value> ordered = value.reshaped(shape.picked(order));
  ensure(ordered.has_value(), "a whole variable leaves a frame");
  return ordered->transposed(inverse_permutation(order));
}

VariableId ProgramBuilder::add_variable(const std::string& name, DType dtype, const Mapping& mapping,
                                        Category category) {
  program_.variables.push_back(
      {name.empty() ? label.name : label.name + "/" + name, dtype, mapping, category});
  placed_.push_back(true);
  return static_cast<VariableId>(placed_.size()) - 1;
}

VariableId ProgramBuilder::add_source(const std::string& name, const TensorType& type, Category category,
                                      bool persistent) {
  const VariableId id = add_variable("", type.dtype, {Grid::single(type.shape)}, category);
  program_.variables[id].name = name;
  program_.variables[id].persistent = persistent;
  placed_[id] = false;
  return id;
}

VariableId ProgramBuilder::add_in_main_memory(const std::string& name, const TensorType& type,
                                              Category category) {
  const VariableId id = add_variable("", type.dtype, {Grid::single(type.shape)}, category);
  program_.variables[id].name = name;
  program_.variables[id].space = memory::Space::Main;
  return id;
}

VariableId ProgramBuilder::add_alias(VariableId id, const Grid& grid) {
  tiles::Variable alias = variable(id);
  if (alias.mapping.grid == grid) return id;
  alias.mapping.grid = grid;
  alias.alias_of = program_.storage_of(id);
  alias.persistent = false;
  alias.layout = memory::Layout::Flat;
  program_.variables.push_back(std::move(alias));
  placed_.push_back(true);
  return static_cast<VariableId>(placed_.size()) - 1;
}

Value ProgramBuilder::value_of(VariableId id) const {
  return {program_.storage_of(id), {variable(id).dtype, variable(id).mapping.shape()}};
}

Mapping ProgramBuilder::spread(const TensorType& type, const Dims& whole_axes) {
  const Index lanes = tiles::vector_lanes(target_.tiles, type.dtype);
  const Index least = std::max(lanes, kLeastCellBytes / memory::bytes_of(type.dtype));
  return lay(memory::spread_evenly(type.shape, target_.tiles.count, {lanes, least, whole_axes}));
}

Mapping ProgramBuilder::lay(const Grid& grid) {
  if (grid.span() == target_.tiles.count) return {grid};
  // Even starts keep the pairs of tiles that share a bus together.
  const int step = static_cast<int>(round_up(grid.span(), target_.fabric.pairs_tiles() ? 2 : 1));
  if (grid.span() * 4 > target_.tiles.count * 3) {
    const auto [known, is_new] = large_grids_.try_emplace(grid.hash(), next_tile_);
    if (!is_new) return {grid, known->second};
  }
  return {grid, std::exchange(next_tile_, (next_tile_ + step) % target_.tiles.count)};
}

bool ProgramBuilder::is_unplaced(const Value& value) const {
  return std::ranges::any_of(value.pieces(), [&](const Piece& piece) { return !placed_[piece.variable]; });
}

void ProgramBuilder::place_evenly(VariableId id) {
  if (placed_[id]) return;
  program_.variables[id].mapping = spread({variable(id).dtype, variable(id).mapping.shape()});
  placed_[id] = true;
}

void ProgramBuilder::place(const Value& value, const Mapping& mapping) {
  const Piece* piece = value.sole_piece();
  if (piece != nullptr && !placed_[piece->variable] && piece->shifts.empty() &&
      piece->view.is_permutation_of(variable(piece->variable).mapping.shape().product())) {
    Mapping owned{mapping.grid.ownership(kLeastSharedBytes / memory::bytes_of(value.dtype())),
                  mapping.first_tile};
    if (!piece->view.is_dense()) {
      const Dims order = piece->view.storage_order();
      std::vector<memory::AxisCuts> cuts;
      for (const Index axis : order) cuts.push_back(owned.grid.cuts(axis));
      owned.grid = Grid(owned.shape().picked(order), std::move(cuts), owned.grid.copies());
    }
    const auto tiles_of = [](const Grid& grid) {
      return grid.span() - std::ranges::count(grid.cell_of_tile(), Grid::kNoCell);
    };
    if (tiles_of(owned.grid) * 2 <= tiles_of(mapping.grid) && target_.tiles.count > kSparseGridStep) {
      next_sparse_tile_ = (next_sparse_tile_ + kSparseGridStep) % target_.tiles.count;
      owned.first_tile = next_sparse_tile_;
    }
    program_.variables[piece->variable].mapping = owned;
    placed_[piece->variable] = true;
  }
  for (const Piece& other : value.pieces()) place_evenly(other.variable);
}

std::optional<Frame> ProgramBuilder::frame_of(const Value& value) const {
  const Piece* piece = value.sole_piece();
  if (piece == nullptr || !placed_[piece->variable] || !piece->shifts.empty()) return std::nullopt;
  const tiles::Variable& stored = variable(piece->variable);
  const bool whole = piece->view.is_permutation_of(stored.mapping.shape().product());
  if (!whole || stored.space != memory::Space::Tcm || !stored.mapping.grid.owns()) return std::nullopt;
  const Dims order = piece->view.is_dense() ? Dims::iota(piece->view.rank()) : piece->view.storage_order();
  return Frame{stored.mapping, value.shape(), order};
}

void ProgramBuilder::compute(tiles::CodeletPtr codelet, std::vector<VariableId> inputs,
                             std::vector<VariableId> outputs) {
  const std::string name = codelet->name();
  add_step(tiles::ComputeSet{std::move(codelet), std::move(inputs), std::move(outputs)}, name);
}

int ProgramBuilder::begin_loop(Index count) {
  add_step(tiles::LoopBegin{count}, "repeat");
  return loop_depth_++;
}

void ProgramBuilder::end_loop() {
  using Meets = tiles::LoopBegin::Meets;
  Meets meets = Meets::Nobody;
  bool is_regular = true;
  Index first = 0;  // All sections run from this turn, and before `end`.
  Index end = std::numeric_limits<Index>::max();
  const auto changes_peer = [&](const tiles::LinkEnd& end) { return end.depth == loop_depth_ - 1; };
  auto step = program_.steps.rbegin();
  for (int inner = 0; inner > 0 || !std::holds_alternative<tiles::LoopBegin>(step->action); ++step) {
    if (std::holds_alternative<tiles::LoopEnd>(step->action)) ++inner;
    if (std::holds_alternative<tiles::LoopBegin>(step->action)) --inner;
    const auto* wait = std::get_if<tiles::Wait>(&step->action);
    const tiles::Step& started = wait != nullptr ? program_.steps[wait->step] : *step;
    if (const auto* links = std::get_if<tiles::LinkStart>(&started.action)) {
      meets = std::max(meets, links->between_stages ? Meets::Stages : Meets::Copies);
      if (std::ranges::any_of(links->sends, changes_peer) ||
          std::ranges::any_of(links->receives, changes_peer))
        is_regular = false;
    }
    if (const auto* section = std::get_if<tiles::Stagger>(&step->action); section != nullptr && inner == 0) {
      first = std::max(first, section->delay);
      end = std::min(end, section->delay + section->count);
      if (section->runs_at) is_regular = false;
    }
  }
  auto& loop = std::get<tiles::LoopBegin>(step->action);
  loop.meets = meets;
  end = std::min(end, loop.count);
  if (is_regular && first < end) loop.alike = {{1, {{first, end - first}}}};
  // Stages that contend for links may settle into a pace that comes round only every few turns.
  constexpr Index kRound = 12;
  if (is_regular && meets == Meets::Stages && end - first >= 4 * kRound)
    loop.alike.push_back({kRound, {{first, (end - first) / kRound}}});
  add_step(tiles::LoopEnd{}, "end of repeat");
  --loop_depth_;
}

Value ProgramBuilder::at_counter(const Value& value, int axis, int depth, Index first, Index step) const {
  ensure(value.sole_piece() != nullptr, "a loop slices one variable");
  Piece piece = *value.sole_piece();
  const Index stride = piece.view.strides[axis];
  piece.view = {piece.view.shape.erased(axis), piece.view.strides.erased(axis),
                piece.view.offset + first * stride};
  piece.origin = piece.origin.erased(axis);
  piece.shifts.push_back({depth, step * stride});
  return {{value.dtype(), piece.view.shape}, {piece}};
}

int ProgramBuilder::add_step(decltype(tiles::Step::action) action, const std::string& what) {
  if (auto* dma = std::get_if<tiles::DmaStart>(&action); dma != nullptr && dma->ticket == 0)
    dma->ticket = ++tickets_;
  program_.steps.push_back(
      {std::move(action), label.name + ": " + what, label.origin.layer, label.origin.phase, label.node});
  return static_cast<int>(program_.steps.size()) - 1;
}

tiles::Program ProgramBuilder::finish() {
  ensure(loop_depth_ == 0, "every loop is ended");
  for (VariableId id = 0; id < std::ssize(placed_); ++id) place_evenly(id);
  return std::move(program_);
}

}  // namespace tilesim::graph
