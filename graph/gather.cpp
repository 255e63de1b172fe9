// How the builder moves data: by exchange between tiles, and by DMA where one end is in main memory.
#include "graph/program_builder.hpp"

namespace tilesim::graph {
namespace {

/// The most elements that any one cell has outside the grid's shape.
Index padding_of(const Grid& grid) {
  Index whole = 1;
  Index inside = 1;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const auto within = [&](const memory::Cut& cut) {
      return std::max<Index>(0, std::min(cut.end, grid.shape()[axis]) - std::max<Index>(cut.begin, 0));
    };
    const memory::Cut worst = std::ranges::max(grid.cuts(axis), {}, [&](const memory::Cut& cut) {
      return std::pair(cut.size() - within(cut), cut.size());
    });
    whole *= worst.size();
    inside *= within(worst);
  }
  return whole - inside;
}

}  // namespace

tiles::Exchange ProgramBuilder::transfers_to(const Value& value, VariableId destination, const Dims& origin,
                                             double fill) {
  tiles::Exchange exchange;
  Index covered = 0;
  for (const Piece& piece : value.pieces()) {
    place_evenly(piece.variable);
    Box window = piece.box();
    for (int axis = 0; axis < window.rank(); ++axis) window.origin[axis] += origin[axis];
    exchange.transfers.push_back({piece.variable, piece.view, destination, window, piece.shifts});
    covered += window.elements();
  }
  const Grid& grid = variable(destination).mapping.grid;
  if (value.has_gaps()) {
    const double gaps = 1 - static_cast<double>(covered) / static_cast<double>(value.shape().product());
    exchange.fills.push_back(
        {destination, value.fill(), whole_cycles(gaps * static_cast<double>(grid.largest_cell()))});
  } else if (const Index padding = padding_of(grid); padding > 0) {
    exchange.fills.push_back({destination, fill, padding});
  }
  return exchange;
}

void ProgramBuilder::run_transfers(tiles::Exchange exchange) {
  const auto in_main = [&](VariableId id) { return variable(id).space == memory::Space::Main; };
  tiles::Exchange on_chip;
  std::vector<tiles::DmaStart>
      by_dma;  // One for each destination, so that each can be started early on its own.
  for (tiles::Transfer& transfer : exchange.transfers) {
    if (!in_main(transfer.source) && !in_main(transfer.destination)) {
      on_chip.transfers.push_back(std::move(transfer));
      continue;
    }
    if (by_dma.empty() || by_dma.back().transfers[0].destination != transfer.destination)
      by_dma.emplace_back();
    by_dma.back().transfers.push_back(std::move(transfer));
  }
  for (const tiles::Fill& fill : exchange.fills) {
    const auto dma = std::ranges::find(by_dma, fill.variable,
                                       [](const auto& start) { return start.transfers[0].destination; });
    (dma == by_dma.end() ? on_chip.fills : dma->fills).push_back(fill);
  }
  std::vector<int> started;
  for (tiles::DmaStart& dma : by_dma) {
    const bool stores = in_main(dma.transfers[0].destination);
    const std::string& name = variable(stores ? dma.transfers[0].destination : dma.transfers[0].source).name;
    started.push_back(add_step(std::move(dma), (stores ? "store " : "load ") + name));
  }
  for (const int step : started) add_step(tiles::Wait{step}, "wait for DMA");
  if (!on_chip.transfers.empty() || !on_chip.fills.empty()) add_step(std::move(on_chip), "exchange");
}

std::optional<VariableId> ProgramBuilder::already_there(const Need& need) {
  const Piece* piece = need.value.sole_piece();
  if (need.always_copy || piece == nullptr || !piece->shifts.empty() || !piece->view.is_dense())
    return std::nullopt;
  const tiles::Variable& stored = variable(piece->variable);
  const bool there = stored.space == memory::Space::Tcm &&
                     stored.mapping.first_tile == need.mapping.first_tile &&
                     stored.mapping.grid.same_cells(need.mapping.grid);
  return there ? std::optional(add_alias(piece->variable, need.mapping.grid)) : std::nullopt;
}

std::vector<VariableId> ProgramBuilder::gather(const std::vector<Need>& needs) {
  std::vector<VariableId> variables;
  tiles::Exchange all;
  for (const Need& need : needs) {
    ensure(need.value.shape() == need.mapping.shape(), "a need has its value's shape");
    place(need.value, need.mapping);
    if (const std::optional<VariableId> there = already_there(need)) {
      variables.push_back(*there);
      continue;
    }
    const bool two_fills =
        need.value.has_gaps() && need.value.fill() != need.fill && padding_of(need.mapping.grid) > 0;
    const Value value = two_fills ? solid(need.value) : need.value;
    const std::string name = fmt::format("operand {}", variables.size());
    variables.push_back(add_variable(name, value.dtype(), need.mapping, Category::ExchangeBuffers));
    tiles::Exchange one =
        transfers_to(value, variables.back(), Dims::filled(value.shape().size(), 0), need.fill);
    for (tiles::Transfer& transfer : one.transfers) transfer.packs = need.always_copy;
    all.fills.insert(all.fills.end(), one.fills.begin(), one.fills.end());
    all.transfers.insert(all.transfers.end(), one.transfers.begin(), one.transfers.end());
  }
  run_transfers(std::move(all));
  return variables;
}

VariableId ProgramBuilder::copy(const Value& value, const Mapping& mapping, Category category) {
  place(value, mapping);
  const VariableId id = add_variable("copy", value.dtype(), mapping, category);
  write(value, id, Dims::filled(value.shape().size(), 0));
  return id;
}

void ProgramBuilder::write(const Value& value, VariableId destination, const Dims& origin,
                           const std::optional<tiles::LoopShift>& shift) {
  place_evenly(destination);
  // A fill sets the whole destination, and only a transfer reaches main memory.
  const bool fillable = value.shape() == variable(destination).mapping.shape() &&
                        variable(destination).space == memory::Space::Tcm;
  tiles::Exchange exchange =
      transfers_to(value.has_gaps() && !fillable ? solid(value) : value, destination, origin);
  for (tiles::Transfer& transfer : exchange.transfers) {
    if (shift) transfer.shifts.push_back(*shift);
  }
  run_transfers(std::move(exchange));
}

Value ProgramBuilder::solid(const Value& value) {
  return value.sole_piece() != nullptr ? value : value_of(copy(value, spread(value.type())));
}

Value ProgramBuilder::reshape(const Value& value, const Dims& shape) {
  if (std::optional<Value> view = value.reshaped(shape)) return *std::move(view);
  return {copy(value, spread(value.type())), {value.dtype(), shape}};
}

}  // namespace tilesim::graph
