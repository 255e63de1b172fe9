#include "traces/figures.hpp"

#include <algorithm>

#include "traces/terminal.hpp"

namespace tilesim::traces {
namespace {

/// Leaves out items of size 0. Equal ones keep their order.
template <typename Item, typename Size>
std::vector<const Item*> largest_items(const std::vector<Item>& items, std::size_t count, Size size) {
  std::vector<std::pair<Index, const Item*>> ranked;
  for (const Item& item : items) {
    if (size(item) > 0) ranked.emplace_back(-size(item), &item);
  }
  std::ranges::sort(ranked);
  std::vector<const Item*> largest(std::min(count, ranked.size()));
  for (std::size_t at = 0; at < largest.size(); ++at) largest[at] = ranked[at].second;
  return largest;
}

}  // namespace

double samples_per_second(const Report& report) { return ratio(report.samples, report.seconds()); }

double samples_per_second_with_host(const Report& report) {
  return ratio(report.samples, report.seconds() + report.host_seconds);
}

double tokens_per_second(const Report& report) { return ratio(report.tokens, report.seconds()); }

std::string rate_text(const Report& report, double samples_per_second) {
  if (report.tokens == 0) return scaled(samples_per_second) + " samples/s";
  return scaled(samples_per_second * ratio(report.tokens, report.samples)) + " tokens/s";
}

double busy_share(const Report& report, const LinkReport& link) {
  return ratio(link.busy_cycles, report.cycles.total());
}

double bubble_share(const Report& report) {
  double sum = 0;
  for (const ChipReport& chip : report.chip_details) sum += ratio(chip.bubble_cycles, report.cycles.total());
  return ratio(sum, report.chips);
}

double bytes_per_second(const Report& report, const CollectiveReport& collective) {
  return ratio(collective.bytes, collective.cycles) * report.clock_hertz;
}

double share_of_peak(const Report& report) {
  return ratio(ratio(report.flops, report.seconds()), report.peak_flops_per_second);
}

TileReport fullest_tile(const Report& report) {
  return report.tiles.empty() ? TileReport{} : report.tiles.at(report.memory.fullest_tile);
}

Bytes gap_bytes(const TileReport& tile) { return tile.peak_bytes - tile.bytes.total(); }

std::vector<const VariableReport*> largest_on_fullest_tile(const Report& report, std::size_t count) {
  const int step = report.memory.peak_step;
  return largest_items(report.variables, count, [step](const VariableReport& variable) {
    const bool live = variable.first_step <= step && step <= variable.last_step;
    return live ? variable.fullest_tile_bytes : 0;
  });
}

std::vector<const VariableReport*> largest_in_main_memory(const Report& report, std::size_t count) {
  return largest_items(report.variables, count, [](const VariableReport& variable) {
    return variable.in_main_memory ? variable.bytes : 0;
  });
}

std::vector<const LayerReport*> slowest_layers(const Report& report, std::size_t count) {
  return largest_items(report.layers, count, [](const LayerReport& layer) { return layer.cycles.total(); });
}

std::string layer_name(const Report& report, const StepReport& step) {
  return step.layer < 0 ? std::string() : report.layers.at(step.layer).name;
}

}  // namespace tilesim::traces
