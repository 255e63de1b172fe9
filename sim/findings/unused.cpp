#include "sim/findings/unused.hpp"

#include <set>

#include "base/words.hpp"

namespace tilesim::sim {
namespace {

std::optional<std::string> note_on_matrix_unit(const compiler::Executable& executable) {
  const tiles::TileSpec& tile = executable.target.tiles;
  if (tile.matrix.modes.empty()) return std::nullopt;
  std::set<std::string> lacking;
  std::set<std::string> served;
  for (const compiler::Stage& stage : executable.stages) {
    const tiles::Program& program = stage.loaded.program;
    for (std::size_t step = 0; step < program.steps.size(); ++step) {
      const auto* set = std::get_if<tiles::ComputeSet>(&program.steps[step].action);
      if (set == nullptr || set->inputs.empty() || stage.loaded.pricing.steps[step].macs == 0) continue;
      const memory::DType type = program.variables[set->inputs.front()].dtype;
      // A narrow type may run in another type's mode.
      const bool has_mode = set->codelet->uses_matrix_unit() ||
                            std::ranges::count(tile.matrix.modes, type, &tiles::MatrixMode::input) > 0;
      (has_mode ? served : lacking).emplace(name_of(type));
    }
  }
  std::erase_if(lacking, [&](const std::string& type) { return served.contains(type); });
  const bool is_used = !served.empty();
  if (lacking.empty()) return std::nullopt;
  const auto fastest = std::ranges::max_element(tile.matrix.modes, {}, &tiles::MatrixMode::macs_per_cycle);
  return fmt::format(
      "the matrix unit has no {} mode, and stays unused{}: the vector unit multiplies{}. Try --set "
      "plan.dtype={}",
      join({lacking.begin(), lacking.end()}, " or "), is_used ? " for those products" : "",
      is_used ? "" : ", and the peak is its own", name_of(fastest->input));
}

std::optional<std::string> note_on_chips(const compiler::Executable& executable, int chips) {
  const int all = executable.target.chips;
  if (all <= chips) return std::nullopt;
  const graph::PlanOptions& plan = executable.model.plan;
  const std::string unused =
      fmt::format("{} of the {} chips {} unused", all - chips, all, all - chips == 1 ? "is" : "are");
  const int times = all / chips;
  if (times == 1) return fmt::format("{}, as the plan takes {}", unused, chips);
  return fmt::format(
      "{}; --set plan.replicas={} would use them for more samples, or --set plan.stages={} for a larger "
      "model",
      unused, plan.replicas * times, plan.stages * times);
}

/// Why the run's time cannot depend on this key of the architecture; empty if it may.
std::string_view why_idle(std::string_view key, const traces::Report& report) {
  const auto is_among = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return key.starts_with(start); });
  };
  if (is_among({"memory.main.", "memory.dma.", "tiles.vector.main_bandwidth", "tiles.dma_"}) &&
      report.memory.peak_main_bytes == 0)
    return "nothing lies in main memory";
  if (is_among({"links."}) && !is_among({"links.host"}) && report.chips == 1) return "it takes one chip";
  if (is_among({"exchange."}) && report.tiles_per_chip == 1 && report.chips == 1)
    return "the chip has one tile";
  const auto multiplies = [](const traces::LayerReport& layer) { return !layer.plan.empty(); };
  if (is_among({"tiles.matrix."}) && std::ranges::none_of(report.layers, multiplies))
    return "it has no matrix product";
  return {};
}

void add_key_names(const Field& entry, const std::string& name, std::vector<std::string>& names) {
  if (!entry.is_map()) return names.push_back(name);
  for (const Field& item : entry.items) add_key_names(item, name + "." + item.key, names);
}

}  // namespace

std::vector<std::string> notes_on_idle_parts(const compiler::Executable& executable, int chips) {
  std::vector<std::string> notes;
  for (const auto& note : {note_on_matrix_unit(executable), note_on_chips(executable, chips)}) {
    if (note) notes.push_back(*note);
  }
  return notes;
}

std::vector<std::string> notes_on_idle_keys(const Settings& settings, const traces::Report& report) {
  std::vector<std::string> keys;
  for (const Field& entry : settings_of(settings, "arch")) add_key_names(entry, entry.key, keys);
  std::vector<std::string> notes;
  for (const std::string& key : keys) {
    const std::string_view reason = why_idle(key, report);
    if (!reason.empty())
      notes.push_back(fmt::format("arch.{} has no effect on this run's time: {}", key, reason));
  }
  return notes;
}

}  // namespace tilesim::sim
