#include "tiles/datapath.hpp"

#include <cstring>

#include "base/parallel.hpp"
#include "tiles/addresses.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::tiles {
namespace {

/// All bits set is a NaN in every float type.
constexpr int kPoison = 0xFF;
/// Below this many tile cycles in all, starting threads costs more than it saves.
constexpr Cycles kCyclesWorthThreads = 100'000;

std::uint64_t turn_for_draws(const RunPosition& position) {
  constexpr std::uint64_t kTurnsPerLoop = 1'000'003;
  std::uint64_t turn = 0;
  for (std::size_t depth = 0; depth < position.counters.size(); ++depth) {
    if ((position.drawing_loops >> depth & 1U) != 0) turn = turn * kTurnsPerLoop + position.counters[depth];
  }
  return turn;
}

}  // namespace

Datapath::Datapath(const LoadedProgram& loaded, ChipPorts& ports)
    : program_(loaded.program),
      allocation_(loaded.allocation),
      addresses_(allocation_.addresses),
      ports_(ports),
      newborns_(program_.steps.size()) {
  for (VariableId id = 0; id < std::ssize(program_.variables); ++id) {
    const Lifetime& life = allocation_.lifetimes[id];
    if (life.is_used() && !program_.variables[id].persistent) newborns_[life.first].push_back(id);
  }
}

void Datapath::rotate(VariableId id, const RunPosition& position) {
  const Variable& variable = program_.variables[id];
  if (!variable.rotation && variable.sets == 1) return;
  const VariableId holder = holder_at(program_, id, position);
  const Variable& held = program_.variables[holder];
  const Bytes offset = held.sets == 1 ? 0 : offset_of_set(held, position.counter(0));
  const int tile_count = ports_.tiles.size();
  addresses_[id].resize(variable.mapping.grid.span());
  for (int own = 0; own < variable.mapping.grid.span(); ++own) {
    const int tile = chip_tile(variable.mapping, own, tile_count);
    addresses_[id][own] = allocation_.addresses[holder][grid_tile(held.mapping, tile, tile_count)] + offset;
  }
}

exchange::Placed Datapath::placed(VariableId id) const {
  const Variable& variable = program_.variables[id];
  return {variable.mapping, variable.dtype, variable.layout, addresses_[id]};
}

memory::Cells Datapath::cells(VariableId id) {
  const Variable& variable = program_.variables[id];
  if (variable.space == memory::Space::Tcm) return ports_.fabric->reach(placed(id));
  std::byte* bytes =
      ports_.memory(variable.space).bytes(addresses_[id].front(), cell_bytes(variable).front());
  return {variable.mapping.grid, variable.dtype, variable.layout, {bytes}};
}

void Datapath::poison_newborns(int step) {
  for (const VariableId id : newborns_[step]) {
    const memory::Cells newborn = cells(id);
    const std::vector<Bytes> sizes = cell_bytes(program_.variables[id]);
    for (int tile = 0; tile < newborn.grid.span(); ++tile) {
      if (newborn.bytes[tile] == nullptr) continue;
      std::memset(newborn.bytes[tile], kPoison, sizes[newborn.grid.extent_of_tile()[tile]]);
    }
  }
}

void Datapath::run_vertex(const ComputeSet& set, const RunPosition& position, int tile) {
  Vertex vertex{{},
                {},
                position.seed,
                position.step,
                position.replica,
                position.counters,
                turn_for_draws(position),
                position.shards};
  std::vector<Bytes> addresses;
  const auto bind = [&](const std::vector<VariableId>& ids, std::vector<Operand>& operands) {
    operands.reserve(ids.size());
    for (const VariableId id : ids) {
      const Variable& variable = program_.variables[id];
      const memory::Grid& grid = variable.mapping.grid;
      const int own = grid_tile(variable.mapping, tile, ports_.tiles.size());
      const VariableId owner = program_.storage_of(id);
      const Variable& stored = program_.variables[owner];
      const memory::Grid& stored_grid = stored.mapping.grid;
      operands.push_back({variable.dtype, stored.layout, grid.shape(),
                          grid.box_of_cell(grid.cell_of_tile()[own]),
                          stored.space == memory::Space::Main ? cells(owner).bytes.front() : nullptr,
                          stored_grid.extents()[stored_grid.extent_of_tile()[own]]});
      addresses.push_back(addresses_[owner][own]);
    }
  };
  bind(set.inputs, vertex.inputs);
  bind(set.outputs, vertex.outputs);
  ports_.tiles[tile]->execute(*set.codelet, std::move(vertex), addresses);
}

void Datapath::compute(const ComputeSet& set, const RunPosition& position, Cycles cycles) {
  const memory::Mapping& lead = program_.variables[set.outputs.front()].mapping;
  for (const auto* operands : {&set.inputs, &set.outputs}) {
    for (const VariableId id : *operands) rotate(program_.storage_of(id), position);
  }
  const auto run = [&](Index own) {
    if (lead.grid.cell_of_tile()[own] == memory::Grid::kNoCell) return;
    run_vertex(set, position, chip_tile(lead, static_cast<int>(own), ports_.tiles.size()));
  };
  if (cycles * lead.grid.span() >= kCyclesWorthThreads) return parallel_for(lead.grid.span(), run);
  for (int own = 0; own < lead.grid.span(); ++own) run(own);
}

void Datapath::move(const std::vector<Fill>& fills, const std::vector<Transfer>& transfers,
                    const RunPosition& position) {
  for (const Fill& fill : fills) {
    rotate(fill.variable, position);
    fill_cells(cells(fill.variable), fill.value);
  }
  for (const Transfer& transfer : transfers) {
    for (const VariableId id : {transfer.source, transfer.destination}) rotate(id, position);
    const auto [view, window] = shifted(transfer, position);
    const auto on_tiles = [&](VariableId id) { return program_.variables[id].space == memory::Space::Tcm; };
    if (on_tiles(transfer.source) && on_tiles(transfer.destination)) {
      ports_.fabric->deliver(placed(transfer.source), view, placed(transfer.destination), window);
    } else {
      copy_view(cells(transfer.source), view, cells(transfer.destination), window);
    }
  }
}

void Datapath::land(const DmaStart& dma, const RunPosition& position) {
  if (!dma.by_id) return move(dma.fills, dma.transfers, position);
  const RowsById& wanted = *dma.by_id;
  rotate(wanted.ids, position);
  const std::vector<double> ids = read(wanted.ids).doubles();
  std::vector<Transfer> rows;
  for (Index at = 0; at < std::ssize(ids); ++at) {
    const auto id = static_cast<Index>(ids[at]);
    const Index row = id + (id < 0 && wanted.wrap_negative ? wanted.id_count : 0) - wanted.first_id;
    if (row < 0 || row >= wanted.rows) continue;
    Transfer& one = rows.emplace_back(dma.transfers.front());
    one.view.offset += row * one.view.strides[0];
    one.view.shape[0] = one.window.extent[0] = 1;
    one.window.origin[0] = at;
  }
  move(dma.fills, rows, position);
}

std::function<void(memory::HostTensor&)> Datapath::link_copy(const LinkEnd& end, bool sends,
                                                             const RunPosition& position) {
  const auto place = shifted(end.transfer, position);
  if (sends) {
    return [this, source = end.transfer.source, view = place.first, position](memory::HostTensor& payload) {
      rotate(source, position);
      payload = memory::HostTensor::zeros(program_.variables[source].dtype, view.shape);
      copy_view(cells(source), view, memory::Cells::of(payload, view.shape), Box::whole(view.shape));
    };
  }
  return [this, &end, window = place.second, position](memory::HostTensor& payload) {
    const VariableId destination = end.transfer.destination;
    rotate(destination, position);
    if (end.adds) {
      const memory::View held =
          memory::View::dense(program_.variables[destination].mapping.shape()).sliced(window);
      std::vector<double> sums =
          read({0, {payload.dtype, window.extent}, 0, {{destination, held, 0, Box::whole(window.extent)}}})
              .doubles();
      std::ranges::transform(sums, payload.doubles(), sums.begin(), std::plus());
      payload = memory::HostTensor::from_doubles(payload.dtype, window.extent, sums);
    }
    copy_view(memory::Cells::of(payload, {payload.elements()}), memory::View::dense(window.extent),
              cells(destination), window);
  };
}

void Datapath::begin(const EngineWork& work, const RunPosition& position) {
  HostRead request{0, work.input_type, work.input_fill, work.input};
  for (Transfer& transfer : request.transfers) {
    std::tie(transfer.view, transfer.window) = shifted(transfer, position);
  }
  for (const VariableId id : {work.matrix, work.result}) rotate(id, position);
  const memory::HostTensor input = read(request, position);
  auto matrix = memory::HostTensor::zeros(input.dtype, program_.variables[work.matrix].mapping.shape());
  const Index row = work.input_is_own_row ? work.own_row(position.replica, 0) : 0;
  std::ranges::copy(input.bytes, matrix.bytes.begin() + row * std::ssize(input.bytes));
  write(work.matrix, std::move(matrix));
}

void Datapath::finish(const EngineWork& work, const RunPosition& position) {
  memory::HostTensor result = read(work.result);
  if (work.result != work.matrix) {
    const memory::HostTensor matrix = read(work.matrix);
    const Bytes row = bytes_of(matrix.dtype, matrix.shape.back());
    const Bytes own = row * work.own_row(position.replica, 0);
    std::copy_n(matrix.bytes.begin() + own, row,
                result.bytes.begin() + (std::ssize(result.bytes) > row ? own : 0));
  }
  if (work.scale != 1) {
    std::vector<double> values = result.doubles();
    for (double& value : values) value *= work.scale;
    result = memory::HostTensor::from_doubles(result.dtype, result.shape, values);
  }
  write(work.result, std::move(result));
}

void Datapath::write(VariableId id, memory::HostTensor tensor) {
  const Dims& shape = program_.variables[id].mapping.shape();
  ensure(tensor.elements() == shape.product(), "the host sends a whole variable");
  copy_view(memory::Cells::of(tensor, {shape.product()}), memory::View::dense(shape), cells(id),
            Box::whole(shape));
}

void Datapath::write_sets(VariableId id, const memory::HostTensor& tensor) {
  const Variable& variable = program_.variables[id];
  auto own = memory::HostTensor::zeros(tensor.dtype, variable.mapping.shape());
  for (Index set = 0; set < variable.sets; ++set) {
    rotate(id, {.counters = {set}});
    std::copy_n(tensor.bytes.begin() + set * std::ssize(own.bytes), own.bytes.size(), own.bytes.begin());
    write(id, own);
  }
}

memory::HostTensor Datapath::read(const HostRead& request) {
  auto tensor = memory::HostTensor::zeros(request.type.dtype, request.type.shape);
  if (tensor.elements() == 0) return tensor;
  const memory::Cells host = memory::Cells::of(tensor, tensor.shape);
  fill_cells(host, request.fill);
  for (const Transfer& transfer : request.transfers)
    copy_view(cells(transfer.source), transfer.view, host, transfer.window);
  return tensor;
}

memory::HostTensor Datapath::read(const HostRead& request, const RunPosition& position) {
  for (const Transfer& transfer : request.transfers) rotate(transfer.source, position);
  return read(request);
}

memory::HostTensor Datapath::read(VariableId id) {
  const Variable& variable = program_.variables[id];
  const Dims& shape = variable.mapping.shape();
  auto tensor = memory::HostTensor::zeros(variable.dtype, shape);
  copy_view(cells(id), memory::View::dense(shape), memory::Cells::of(tensor, shape), Box::whole(shape));
  return tensor;
}

}  // namespace tilesim::tiles
