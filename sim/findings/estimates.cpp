#include "sim/findings/estimates.hpp"

#include "exchange/mesh.hpp"
#include "tiles/liveness.hpp"

namespace tilesim::sim {
namespace {

constexpr double kJoulesPerPicojoule = 1e-12;

/// What the tiles of one replica do in a step.
struct TileWork {
  double arithmetic_picojoules = 0;
  double tcm_bytes = 0;
};

double mac_picojoules(const tiles::EnergyCosts& costs, memory::DType operands) {
  const auto bits = memory::bits_of(operands);
  if (bits <= 8) return costs.mac_8;
  return bits == 16 ? costs.mac_16 : costs.mac_32;
}

/// Each row that streams through a weight block is read, and its partial sums are read and written.
double streamed_bytes_per_mac(const tiles::MatrixMode& mode) {
  const Index bits =
      mode.block_in * memory::bits_of(mode.input) + 2 * mode.block_out * memory::bits_of(mode.partials);
  return static_cast<double>(bits) / static_cast<double>(8 * mode.block_in * mode.block_out);
}

void add_stage_work(const compiler::Executable& executable, const tiles::LoadedProgram& loaded,
                    TileWork& work) {
  const tiles::Target& target = executable.target;
  const std::vector<Index> counts = count_runs(loaded.program);
  for (std::size_t step = 0; step < counts.size(); ++step) {
    const tiles::StepPrice& price = loaded.pricing.steps[step];
    const auto runs = static_cast<double>(counts[step]);
    const auto macs = static_cast<double>(price.macs);
    auto bytes = static_cast<double>(price.tcm_bytes);
    const auto* set = std::get_if<tiles::ComputeSet>(&loaded.program.steps[step].action);
    if (set != nullptr && price.macs > 0 && !set->inputs.empty()) {
      const memory::DType operands = loaded.program.variables[set->inputs.front()].dtype;
      work.arithmetic_picojoules += runs * macs * mac_picojoules(target.energy, operands);
      if (const auto* mode = find_matrix_mode(target.tiles, operands, executable.model.plan.partials))
        bytes = std::max(bytes, macs * streamed_bytes_per_mac(*mode));
    }
    work.arithmetic_picojoules += runs * static_cast<double>(price.vector_ops) * target.energy.vector_op;
    work.tcm_bytes += runs * bytes;
  }
}

/// A narrower multiplier is a fraction of a 16-bit one, so the widest mode in those terms sizes the unit.
double matrix_macs_per_cycle(const tiles::MatrixUnitSpec& matrix) {
  double most = 0;
  for (const tiles::MatrixMode& mode : matrix.modes)
    most = std::max(most, mode.macs_per_cycle() * static_cast<double>(memory::bits_of(mode.input)) / 16);
  return most * static_cast<double>(matrix.units);
}

/// Of one chip.
double fabric_area(const tiles::Target& target) {
  const exchange::FabricSpec& fabric = target.fabric;
  if (!fabric.mesh) return target.tiles.count * target.area.exchange_byte * fabric.tile_bytes_per_cycle();
  return fabric.mesh->routers() * fabric.networks * target.area.router_byte * fabric.link_width();
}

}  // namespace

traces::Estimates estimate_area(const tiles::Target& target, int chips) {
  const tiles::AreaCosts& costs = target.area;
  const tiles::VectorUnitSpec& vector = target.tiles.vector;
  const double tile_count = static_cast<double>(target.tiles.count) * chips;
  const double vector_bytes_per_cycle =
      static_cast<double>(vector.bytes * vector.workers) / vector.issue_cycles;
  return {.area_parts = {
              tile_count * costs.tcm_mib * static_cast<double>(target.tcm.size) / kMiB +
                  chips * costs.shared_mib * static_cast<double>(target.shared.size) / kMiB,
              tile_count * (costs.tile + costs.mac * matrix_macs_per_cycle(target.tiles.matrix) +
                            costs.vector_byte * vector_bytes_per_cycle),
              chips * fabric_area(target),
              chips * (costs.rest + costs.main_gb_per_s * target.main.bandwidth / 1e9),
          }};
}

traces::Estimates estimate_costs(const compiler::Executable& executable, const traces::Report& report) {
  const tiles::EnergyCosts& costs = executable.target.energy;
  TileWork work;
  for (const compiler::Stage& stage : executable.stages) add_stage_work(executable, stage.loaded, work);
  const auto joules = [](Index count, double picojoules) {
    return static_cast<double>(count) * picojoules * kJoulesPerPicojoule;
  };
  traces::Estimates estimates = estimate_area(executable.target, report.chips);
  estimates.energy_parts = {
      joules(executable.model.plan.copies(), work.arithmetic_picojoules),
      joules(executable.model.plan.copies(), work.tcm_bytes * costs.tcm_byte) +
          joules(report.traffic.shared_bytes, costs.shared_byte),
      executable.target.fabric.mesh ? joules(report.traffic.hop_bytes, costs.hop_byte)
                                    : joules(report.traffic.exchange_bytes, costs.exchange_byte),
      joules(report.traffic.main_bytes, costs.main_byte),
      joules(report.traffic.link_bytes, costs.link_byte),
      joules(report.cycles.total(), costs.tile_cycle * report.tiles_per_chip * report.chips),
      estimates.area_mm2() * costs.leakage_watts_per_mm2 * report.seconds(),
  };
  return estimates;
}

}  // namespace tilesim::sim
