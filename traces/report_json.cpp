#include <nlohmann/json.hpp>

#include "traces/decisions_json.hpp"
#include "traces/figures.hpp"
#include "traces/findings_writers.hpp"
#include "traces/writers.hpp"

namespace tilesim::traces {
namespace {

constexpr std::size_t kLargestListed = 10;

template <typename Enum, std::size_t Size>
Json tally_object(const Tally<Enum, Size>& tally, const std::array<std::string_view, Size>& names,
                  Json object = Json::object()) {
  for (std::size_t key = 0; key < Size; ++key) object[std::string(names[key])] = tally.counts[key];
  return object;
}

Json layer_object(const LayerReport& layer) {
  return {{"name", layer.name},
          {"op", layer.op},
          {"implementation", layer.implementation},
          {"cycles", layer.cycles.total()},
          {"flops", layer.flops},
          {"parameters", layer.parameters},
          {"activities", tally_object(layer.cycles, kActivityNames)},
          {"phases", tally_object(layer.phases, kPhaseNames)},
          {"exchange_bytes", layer.exchange_bytes},
          {"main_bytes", layer.main_bytes},
          {"plan", layer.plan}};
}

Json fullest_tile_object(const Report& report) {
  const TileReport tile = fullest_tile(report);
  Json bytes = tally_object(tile.bytes, kCategoryNames);
  bytes["gaps"] = gap_bytes(tile);
  Json largest = Json::array();
  for (const VariableReport* variable : largest_on_fullest_tile(report, kLargestListed)) {
    largest.push_back({{"name", variable->name}, {"bytes", variable->fullest_tile_bytes}});
  }
  return {{"stage", tile.stage},
          {"tile", tile.tile},
          {"step", report.memory.peak_step},
          {"bytes", bytes},
          {"largest_tensors", largest}};
}

Json memory_object(const Report& report) {
  const MemoryReport& memory = report.memory;
  BytesByCategory at_peak;
  for (const StepReport& step : report.steps) {
    if (step.live.total() > at_peak.total()) at_peak = step.live;
  }
  return {{"fits", memory.fits},
          {"tile_capacity_bytes", memory.tile_capacity_bytes},
          {"peak_tile_bytes", memory.peak_tile_bytes},
          {"peak_total_bytes", memory.peak_total_bytes},
          {"main_capacity_bytes", memory.main_capacity_bytes},
          {"peak_main_bytes", memory.peak_main_bytes},
          {"main_use",
           {{"weights_bytes", memory.main_use.weights},
            {"optimizer_state_bytes", memory.main_use.optimizer_state},
            {"cache_bytes", memory.main_use.cache},
            {"activations_bytes", memory.main_use.activations}}},
          {"shared_capacity_bytes", memory.shared_capacity_bytes},
          {"peak_shared_bytes", memory.peak_shared_bytes},
          {"fullest_tile", fullest_tile_object(report)},
          {"fullest_step_bytes", tally_object(at_peak, kCategoryNames)}};
}

}  // namespace

Json report_object(const Report& report) {
  Json layers = Json::array();
  for (const LayerReport& layer : report.layers) layers.push_back(layer_object(layer));
  Json object{{"format", 1},
              {"model", report.model},
              {"arch", report.arch},
              {"validation", report.validation},
              {"settings", report.settings},
              {"chips", report.chips},
              {"tiles_per_chip", report.tiles_per_chip},
              {"clock_hertz", report.clock_hertz},
              {"cycles", tally_object(report.cycles, kActivityNames, {{"total", report.cycles.total()}})},
              {"seconds", report.seconds()},
              {"samples", report.samples},
              {"samples_per_second", samples_per_second(report)},
              {"samples_per_second_with_host", samples_per_second_with_host(report)},
              {"flops", report.flops < 0x1p63 ? Json(static_cast<Index>(report.flops))
                                              : Json(static_cast<double>(report.flops))},
              {"peak_flops_per_second", report.peak_flops_per_second},
              {"share_of_peak", share_of_peak(report)},
              {"parameters", report.parameters},
              {"memory", memory_object(report)},
              {"traffic",
               {{"exchange_bytes", report.traffic.exchange_bytes},
                {"main_bytes", report.traffic.main_bytes},
                {"link_bytes", report.traffic.link_bytes},
                {"host_bytes", report.traffic.host_bytes},
                {"shared_bytes", report.traffic.shared_bytes},
                {"hop_bytes", report.traffic.hop_bytes}}},
              {"fabric", fabric_object(report)},
              {"pod", pod_object(report)},
              {"values", report.values},
              {"gradients", report.gradients},
              {"notes", report.notes},
              {"layers", std::move(layers)},
              {"decisions", decisions_object(report)}};
  if (report.tokens > 0) {
    object["tokens"] = report.tokens;
    object["tokens_per_second"] = tokens_per_second(report);
  }
  if (!report.losses.empty()) object["losses"] = report.losses;
  if (report.accuracy) object["accuracy"] = *report.accuracy;
  add_findings(report, object);
  return object;
}

std::string report_json(const Report& report) { return json_text(report_object(report)); }

}  // namespace tilesim::traces
