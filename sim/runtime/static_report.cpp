#include "sim/runtime/static_report.hpp"

#include "base/overloaded.hpp"
#include "compiler/passes/expand.hpp"
#include "graph/op.hpp"
#include "sim/runtime/fabric_report.hpp"
#include "tiles/far_allocation.hpp"
#include "tiles/step_pricer.hpp"

namespace tilesim::sim {
namespace {

const char* kind_of(const tiles::Program& program, const tiles::Step& step) {
  if (const auto* wait = std::get_if<tiles::Wait>(&step.action)) {
    const auto* links = std::get_if<tiles::LinkStart>(&program.steps[wait->step].action);
    return links != nullptr && links->between_stages ? "bubble" : "wait";
  }
  return std::visit(
      Overloaded{[](const tiles::ComputeSet&) { return "compute"; },
                 [](const tiles::Exchange&) { return "exchange"; },
                 [](const tiles::DmaStart&) { return "dma"; }, [](const tiles::LinkStart&) { return "link"; },
                 [](const tiles::HostWrite&) { return "host"; },
                 [](const tiles::HostRead&) { return "host"; }, [](const auto&) { return "control"; }},
      step.action);
}

void describe_layers(const compiler::Executable& executable, traces::Report& report) {
  const graph::Graph& graph = executable.model.graph;
  for (int index = 0; index < std::ssize(graph.layers()); ++index) {
    const graph::Layer& layer = graph.layers()[index];
    const graph::Implementation implementation =
        compiler::implementation_of(graph, index, executable.model.plan);
    const compiler::LayerTotals& totals = executable.summary.layers[index];
    report.layers.push_back(
        {.name = layer.name,
         .op = layer.op,
         .implementation = std::array{"optimized", "generic", "fused"}[static_cast<int>(implementation)],
         .flops = totals.flops,
         .parameters = totals.parameters});
  }
}

void describe_steps(const compiler::Stage& stage, int stage_number, traces::Report& report) {
  const auto& [program, pricing, allocation] = stage.loaded;
  const std::vector<Index> runs = count_runs(program);
  const std::vector<std::span<const int>> step_layers = layers_of_steps(program);
  for (std::size_t index = 0; index < program.steps.size(); ++index) {
    const tiles::Step& step = program.steps[index];
    const tiles::StepPrice& price = pricing.steps[index];
    report.steps.push_back({step.name, kind_of(program, step), step.layer, step.phase, stage_number,
                            runs[index], 0, price.tiles_used, allocation.live[index],
                            allocation.live_tile_bytes[index]});
    report.memory.peak_total_bytes = std::max(report.memory.peak_total_bytes, allocation.live[index].total());
    report.traffic.exchange_bytes += price.exchange_bytes * runs[index];
    report.traffic.main_bytes += price.main_bytes * runs[index];
    report.traffic.shared_bytes += price.shared_bytes * runs[index];
    if (step.layer < 0) continue;
    const std::span<const int> layers = step_layers[index];
    for (const int layer : layers) {
      report.layers[layer].exchange_bytes += price.exchange_bytes * (runs[index] / std::ssize(layers));
      report.layers[layer].main_bytes += price.main_bytes * (runs[index] / std::ssize(layers));
    }
  }
  const auto append = [](auto& all, const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  append(report.decisions.placements, stage.decisions.placements);
  append(report.decisions.moves, stage.decisions.moves);
  append(report.decisions.obstacles, stage.decisions.obstacles);
  for (const auto& [layer, plan] : stage.layer_plans) {
    if (layer >= 0) report.layers[layer].plan = plan;
  }
}

traces::VariableReport describe_variable(const tiles::Variable& variable, int fullest_tile, int tile_count) {
  traces::VariableReport described{variable.name, variable.category, variable.space == memory::Space::Main};
  described.in_shared_memory = variable.space == memory::Space::Shared;
  const std::vector<Bytes> sizes = cell_bytes(variable);
  const std::vector<int>& extents = variable.mapping.grid.extent_of_tile();
  const int fullest = variable.space != memory::Space::Tcm
                          ? -1
                          : tiles::grid_tile(variable.mapping, fullest_tile, tile_count);
  for (int tile = 0; tile < std::ssize(extents); ++tile) {
    if (extents[tile] == memory::Grid::kNoCell) continue;
    described.bytes += sizes[extents[tile]] * variable.sets;
    if (tile == fullest) described.fullest_tile_bytes = sizes[extents[tile]] * variable.sets;
  }
  return described;
}

traces::MainMemoryUse main_memory_use(const compiler::Stage& stage, const graph::Graph& graph) {
  traces::MainMemoryUse use{.activations = stage.loaded.allocation.peak_main_bytes};
  for (const auto& [tensor, id] : stage.residents) {
    const tiles::Variable& variable = stage.loaded.program.variables[id];
    if (variable.space != memory::Space::Main || !stage.loaded.allocation.lifetimes[id].is_used()) continue;
    Bytes& part = variable.category == traces::Category::OptimizerState ? use.optimizer_state
                  : graph.info(tensor).role == graph::Role::State       ? use.cache
                                                                        : use.weights;
    part += far_bytes(variable);
    use.activations -= far_bytes(variable);
  }
  return use;
}

/// `first_step` is where the stage's steps start in the report.
void describe_memory(const compiler::Stage& stage, int stage_number, int first_step, traces::Report& report) {
  const auto& [program, pricing, allocation] = stage.loaded;
  traces::MemoryReport& memory = report.memory;
  if (allocation.peak_tile_bytes() > memory.peak_tile_bytes) {
    memory.peak_tile_bytes = allocation.peak_tile_bytes();
    memory.fullest_tile = static_cast<int>(report.tiles.size()) + allocation.fullest_tile;
    memory.peak_step = first_step + allocation.tiles[allocation.fullest_tile].peak_step;
  }
  memory.peak_main_bytes = std::max(memory.peak_main_bytes, allocation.peak_main_bytes);
  memory.peak_shared_bytes = std::max(memory.peak_shared_bytes, allocation.peak_shared_bytes);
  for (traces::TileReport tile : allocation.tiles) {
    tile.stage = stage_number;
    tile.peak_step += first_step;
    report.tiles.push_back(tile);
  }
  for (std::size_t id = 0; id < program.variables.size(); ++id) {
    const tiles::Lifetime& life = allocation.lifetimes[id];
    if (!life.is_used()) continue;
    report.variables.push_back(
        describe_variable(program.variables[id], allocation.fullest_tile, report.tiles_per_chip));
    report.variables.back().first_step = first_step + life.first;
    report.variables.back().last_step = first_step + life.last;
  }
}

/// The type that most of the work is done in.
memory::DType working_type(const graph::Graph& graph) {
  std::map<memory::DType, Index> flops{{memory::DType::Float32, 0}};
  for (const graph::Node& node : graph.nodes()) {
    if (node.inputs.empty()) continue;
    flops[graph.info(node.inputs[0]).type.dtype] +=
        node.op->flops(graph.types(node.inputs), graph.types(node.outputs));
  }
  return std::ranges::max_element(flops, {}, [](const auto& entry) { return entry.second; })->first;
}

/// The first axis of the first input, with a note if another input's differs.
Index batch_size(const graph::Graph& graph, std::vector<std::string>& notes) {
  const graph::TensorInfo* first = nullptr;
  for (graph::TensorId id = 0; id < graph.tensor_count(); ++id) {
    const graph::TensorInfo& input = graph.info(id);
    if (input.role != graph::Role::Input || input.whole_shape().empty()) continue;
    if (first == nullptr) first = &input;
    if (input.whole_shape()[0] == first->whole_shape()[0]) continue;
    notes.push_back(fmt::format("samples are counted along the first axis of '{}'; that of '{}' differs",
                                first->name, input.name));
    break;
  }
  return first == nullptr ? 1 : first->whole_shape()[0];
}

}  // namespace

traces::Report describe(const compiler::Executable& executable, const std::vector<int>& traced_tiles) {
  const tiles::Target& target = executable.target;
  const graph::Graph& graph = executable.model.graph;
  traces::Report report;
  report.model = executable.model.name;
  report.arch = target.name;
  report.notes = executable.model.notes;
  report.tiles_per_chip = target.tiles.count;
  report.clock_hertz = target.clock;
  const memory::DType type = working_type(graph);
  report.peak_flops_per_second =
      2 * peak_macs_per_cycle(target.tiles, type, type) * target.tiles.count * target.clock;
  report.samples = batch_size(graph, report.notes) * executable.model.plan.micro_batches;
  report.tokens = checked_mul(report.samples, executable.model.tokens);
  report.flops = static_cast<long double>(executable.summary.total.flops);
  report.parameters = executable.summary.total.parameters;
  report.memory = {.fits = executable.fits(),
                   .tile_capacity_bytes = target.tcm.size,
                   .main_capacity_bytes = target.main.size,
                   .shared_capacity_bytes = target.shared.size};

  describe_layers(executable, report);
  report.decisions.rewrites = executable.rewritten.rewrites;
  for (int stage = 0; stage < std::ssize(executable.stages); ++stage) {
    if (executable.stages[stage].loaded.allocation.peak_main_bytes > report.memory.peak_main_bytes)
      report.memory.main_use = main_memory_use(executable.stages[stage], graph);
    describe_memory(executable.stages[stage], stage, static_cast<int>(report.steps.size()), report);
    describe_steps(executable.stages[stage], stage, report);
  }
  describe_fabric(executable, report);
  for (const int tile : traced_tiles) {
    if (tile < 0 || tile >= target.tiles.count)
      refuse("cannot trace tile {}: the chip has tiles 0 to {}", tile, target.tiles.count - 1);
    report.tile_details.push_back({tile});
    for (const compiler::Stage& stage : executable.stages) {
      const std::vector<Cycles> busy = price_tile(stage.loaded.program, target, tile).busy_cycles;
      report.tile_details.back().busy_cycles.insert(report.tile_details.back().busy_cycles.end(),
                                                    busy.begin(), busy.end());
    }
  }
  return report;
}

}  // namespace tilesim::sim
