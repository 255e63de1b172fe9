#include <algorithm>

#include "base/text.hpp"
#include "base/words.hpp"
#include "traces/figures.hpp"
#include "traces/findings_writers.hpp"
#include "traces/terminal.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {
namespace {

constexpr std::size_t kRowsShown = 5;

std::string activity_split(const CyclesByActivity& cycles) {
  std::vector<std::string> parts;
  for (std::size_t key = 0; key < kActivityNames.size(); ++key) {
    if (cycles.counts[key] == 0) continue;
    parts.push_back(
        fmt::format("{} {}", kActivityNames[key], percent(ratio(cycles.counts[key], cycles.total()))));
  }
  return parts.empty() ? "none" : join(parts);
}

std::string bytes_moved(const TrafficReport& traffic) {
  std::string text = format_bytes(traffic.exchange_bytes) + " between tiles";
  if (traffic.main_bytes > 0) text += ", " + format_bytes(traffic.main_bytes) + " to and from main memory";
  if (traffic.link_bytes > 0) text += ", " + format_bytes(traffic.link_bytes) + " over links";
  return text;
}

std::string verdict(const MemoryReport& memory) {
  const bool main_overflows = memory.peak_main_bytes > memory.main_capacity_bytes;
  const Bytes needed = main_overflows ? memory.peak_main_bytes : memory.peak_tile_bytes;
  const Bytes capacity = main_overflows ? memory.main_capacity_bytes : memory.tile_capacity_bytes;
  return fmt::format("{}: {} needs {} of {} ({})", memory.fits ? "yes" : "NO",
                     main_overflows ? "main memory" : "the fullest tile", format_bytes(needed),
                     format_bytes(capacity), percent(ratio(needed, capacity)));
}

std::string overview(const Report& report) {
  const MemoryReport& memory = report.memory;
  std::string all_memory = format_bytes(memory.peak_total_bytes) + " at most on all tiles";
  if (memory.peak_main_bytes > 0)
    all_memory += ", " + format_bytes(memory.peak_main_bytes) + " in main memory";
  return text_table(
      {{"fits", verdict(memory)},
       {"time", fmt::format("{}{} cycles, {}; {}, {} with the host's transfers",
                            memory.fits ? "" : "if it fitted: ", grouped(report.cycles.total()),
                            scaled(report.seconds(), "s"), rate_text(report, samples_per_second(report)),
                            rate_text(report, samples_per_second_with_host(report)))},
       {"cycles", activity_split(report.cycles)},
       {"work",
        fmt::format("{} at {}, {} of peak", scaled(static_cast<double>(report.flops), "FLOP"),
                    scaled(ratio(report.flops, report.seconds()), "FLOP/s"), percent(share_of_peak(report)))},
       {"memory",
        fmt::format("{} parameters; {}", scaled(static_cast<double>(report.parameters)), all_memory)},
       {"traffic", bytes_moved(report.traffic)},
       {"estimates", estimates_text(report)},
       {"validation", report.validation}},
      "ll");
}

std::string training_lines(const Report& report) {
  if (report.losses.empty()) return {};
  std::vector<TextRow> rows{{"loss", fmt::format("{:.4g} at step 1, {:.4g} at step {}", report.losses.front(),
                                                 report.losses.back(), report.losses.size())}};
  if (report.accuracy) rows.push_back({"accuracy", percent(*report.accuracy) + " of the test data"});
  return "\n" + text_table(rows, "ll");
}

std::string slowest_table(const Report& report) {
  std::vector<TextRow> rows{{"slowest layers", "op", "cycles", "share", "compute"}};
  for (const LayerReport* layer : slowest_layers(report, kRowsShown)) {
    const Cycles cycles = layer->cycles.total();
    rows.push_back({layer->name, layer->op, grouped(cycles), percent(ratio(cycles, report.cycles.total())),
                    percent(ratio(layer->cycles[Activity::Compute], cycles))});
  }
  return rows.size() == 1 ? "" : text_table(rows, "llrrr") + "\n";
}

/// "tile 7 at step 12 (conv1: partial sums)".
std::string peak_place(const Report& report) {
  const TileReport tile = fullest_tile(report);
  std::string place = fmt::format("tile {}", tile.tile);
  if (tile.stage > 0) place += fmt::format(" of stage {}", tile.stage);
  if (report.steps.empty()) return place;
  const StepReport& step = report.steps.at(report.memory.peak_step);
  const std::string layer = layer_name(report, step);
  const bool names_layer = layer.empty() || step.name.starts_with(layer);
  return fmt::format("{} at step {} ({})", place, report.memory.peak_step,
                     names_layer ? step.name : layer + ": " + step.name);
}

std::string category_table(const TileReport& tile) {
  constexpr std::size_t kPerLine = 3;
  std::vector<TextRow> rows;
  const auto add = [&](std::string_view name, Bytes bytes) {
    if (bytes == 0) return;
    if (rows.empty() || rows.back().size() == 2 * kPerLine) rows.emplace_back();
    rows.back().insert(rows.back().end(), {fmt::format("  {}", name), format_bytes(bytes)});
  };
  for (std::size_t key = 0; key < kCategoryNames.size(); ++key)
    add(kCategoryNames[key], tile.bytes.counts[key]);
  add("gaps", gap_bytes(tile));
  return text_table(rows, "lrlrlr");
}

std::string tensor_table(const std::vector<const VariableReport*>& variables, Bytes VariableReport::*bytes) {
  std::vector<TextRow> rows;
  rows.reserve(variables.size());
  for (const VariableReport* variable : variables) {
    rows.push_back({"  " + variable->name, format_bytes(variable->*bytes),
                    std::string(kCategoryNames[static_cast<std::size_t>(variable->category)])});
  }
  return rows.empty() ? "" : "  the largest tensors there:\n" + text_table(rows, "lrl");
}

}  // namespace

std::string summary_text(const Report& report) {
  return fmt::format("{} on {}: {} x {} tiles at {}\n\n{}\n{}{}  fullest: {}\n{}", report.model, report.arch,
                     report.chips, grouped(report.tiles_per_chip), scaled(report.clock_hertz, "Hz"),
                     overview(report), pod_text(report),
                     (report.memory.fits ? limits_text(report) + "\n" : "") + slowest_table(report),
                     peak_place(report), category_table(fullest_tile(report)) + training_lines(report));
}

std::string overflow_text(const Report& report) {
  const MemoryReport& memory = report.memory;
  std::string text = fmt::format("{} does not fit on {}\n", report.model, report.arch);
  if (const std::vector<std::string>& obstacles = report.decisions.obstacles; !obstacles.empty()) {
    text += fmt::format("  {}\n", obstacles.front());
    if (obstacles.size() > 1)
      text += fmt::format("  {} more ops cannot be placed; report.json lists them\n", obstacles.size() - 1);
  }
  if (memory.peak_tile_bytes > memory.tile_capacity_bytes) {
    text += fmt::format(
        "  {} needs {} bytes of TCM, and has {}\n{}", peak_place(report), grouped(memory.peak_tile_bytes),
        grouped(memory.tile_capacity_bytes),
        tensor_table(largest_on_fullest_tile(report, kRowsShown), &VariableReport::fullest_tile_bytes));
  }
  if (memory.peak_main_bytes > memory.main_capacity_bytes) {
    text += fmt::format("  the main memory needs {} bytes, and has {}\n{}", grouped(memory.peak_main_bytes),
                        grouped(memory.main_capacity_bytes),
                        tensor_table(largest_in_main_memory(report, kRowsShown), &VariableReport::bytes));
  }
  return text + limits_text(report) + remedies_text(report);
}

}  // namespace tilesim::traces
