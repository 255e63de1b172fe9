#include <span>

#include "traces/csv.hpp"
#include "traces/figures.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {
namespace {

void add_headings(Csv& csv, std::span<const std::string_view> names, std::string_view unit) {
  for (const std::string_view name : names) csv.text(fmt::format("{}_{}", name, unit));
}

void add_counts(Csv& csv, std::span<const Index> counts) {
  for (const Index count : counts) csv.number(count);
}

}  // namespace

std::string layers_csv(const Report& report) {
  Csv csv;
  csv.text("name").text("op").text("implementation").text("cycles");
  add_headings(csv, kActivityNames, "cycles");
  add_headings(csv, kPhaseNames, "cycles");
  csv.text("flops").text("parameters").text("exchange_bytes").text("main_bytes").text("plan").end_row();
  for (const LayerReport& layer : report.layers) {
    csv.text(layer.name).text(layer.op).text(layer.implementation).number(layer.cycles.total());
    add_counts(csv, layer.cycles.counts);
    add_counts(csv, layer.phases.counts);
    csv.number(layer.flops).number(layer.parameters).number(layer.exchange_bytes).number(layer.main_bytes);
    csv.text(layer.plan).end_row();
  }
  return csv.content();
}

std::string tiles_csv(const Report& report) {
  Csv csv;
  csv.text("tile").text("stage").text("peak_bytes");
  add_headings(csv, kCategoryNames, "bytes");
  csv.text("gaps_bytes").text("peak_step").text("compute_cycles").end_row();
  for (const TileReport& tile : report.tiles) {
    csv.number(tile.tile).number(tile.stage).number(tile.peak_bytes);
    add_counts(csv, tile.bytes.counts);
    csv.number(gap_bytes(tile)).number(tile.peak_step).number(tile.compute_cycles).end_row();
  }
  return csv.content();
}

std::string liveness_csv(const Report& report) {
  Csv csv;
  csv.text("step").text("name").text("kind").text("layer").text("phase").text("stage").text("runs");
  csv.text("cycles").text("tiles_used").text("live_bytes").text("fullest_tile_bytes");
  add_headings(csv, kCategoryNames, "bytes");
  csv.end_row();
  Index number = 0;
  for (const StepReport& step : report.steps) {
    csv.number(number++).text(step.name).text(step.kind).text(layer_name(report, step));
    csv.text(kPhaseNames[static_cast<std::size_t>(step.phase)]).number(step.stage).number(step.runs);
    csv.number(step.cycles).number(step.tiles_used).number(step.live.total()).number(step.live_tile_bytes);
    add_counts(csv, step.live.counts);
    csv.end_row();
  }
  return csv.content();
}

}  // namespace tilesim::traces
