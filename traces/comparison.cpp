#include "traces/comparison.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "traces/json.hpp"

namespace tilesim::traces {
namespace {

constexpr std::array kComparedTotals{"cycles.total",
                                     "cycles.compute",
                                     "cycles.exchange",
                                     "cycles.sync",
                                     "cycles.dma",
                                     "cycles.link",
                                     "seconds",
                                     "samples_per_second",
                                     "chips",
                                     "flops",
                                     "share_of_peak",
                                     "parameters",
                                     "memory.peak_tile_bytes",
                                     "memory.peak_total_bytes",
                                     "memory.peak_main_bytes",
                                     "traffic.exchange_bytes",
                                     "traffic.main_bytes",
                                     "traffic.link_bytes",
                                     "energy_joules",
                                     "area_mm2"};

using Side = std::optional<double> ComparedFigure::*;

/// Pairs the figures of two runs by name, in the order in which they first appear.
class FigurePairs {
 public:
  void add(const std::string& name, Side side, const Json& value) {
    const auto [found, is_new] = positions_.try_emplace(name, figures_.size());
    if (is_new) figures_.push_back({name});
    std::optional<double>& figure = figures_[found->second].*side;
    figure = figure.value_or(0) + value.get<double>();
  }
  const std::vector<ComparedFigure>& figures() const { return figures_; }

 private:
  std::map<std::string, std::size_t> positions_;
  std::vector<ComparedFigure> figures_;
};

struct Sections {
  FigurePairs totals;
  FigurePairs memory;
  FigurePairs layers;
};

void add_figures(const Json& report, Side side, Sections& sections) {
  for (const std::string key : kComparedTotals) {
    const auto dot = key.find('.');
    const Json& parent = dot == std::string::npos ? report : report.at(key.substr(0, dot));
    if (const auto value = parent.find(key.substr(dot + 1)); value != parent.end())
      sections.totals.add(key, side, *value);
  }
  for (const auto& category : report.at("memory").at("fullest_tile").at("bytes").items()) {
    sections.memory.add(category.key(), side, category.value());
  }
  for (const Json& layer : report.at("layers"))
    sections.layers.add(layer.at("name"), side, layer.at("cycles"));
}

ComparedRun add_run(const std::string& path, Side side, Sections& sections) {
  const std::string file = report_path(path);
  const Json report = read_json(file);
  try {
    if (report.at("format") != 1) refuse("{}: unknown format; this tilesim reads only format 1", file);
    add_figures(report, side, sections);
    ComparedRun run{path, report.at("model"), report.at("arch"), "", report.at("memory").at("fits")};
    for (const auto& setting : report.at("settings").items()) {
      run.settings += fmt::format("{}{}={}", run.settings.empty() ? "" : " ", setting.key(),
                                  setting.value().get<std::string>());
    }
    if (report.contains("values")) run.values = report.at("values");
    return run;
  } catch (const Json::exception& error) {
    refuse("{}: not the report of a run: {}", file, error.what());
  }
}

Json run_object(const ComparedRun& run) {
  return {{"path", run.path},
          {"model", run.model},
          {"arch", run.arch},
          {"settings", run.settings},
          {"fits", run.fits}};
}

Json figures_array(const std::vector<ComparedFigure>& figures) {
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json array = Json::array();
  for (const ComparedFigure& figure : figures) {
    array.push_back({{"name", figure.name},
                     {"a", or_null(figure.a)},
                     {"b", or_null(figure.b)},
                     {"ratio", or_null(figure.ratio())}});
  }
  return array;
}

}  // namespace

std::optional<double> ComparedFigure::ratio() const {
  if (!a || !b || *a == 0) return std::nullopt;
  return *b / *a;
}

std::string report_path(const std::string& run) {
  std::error_code unreadable;
  return std::filesystem::is_directory(run, unreadable) ? run + "/report.json" : run;
}

Comparison compare_runs(const std::string& a, const std::string& b) {
  Sections sections;
  return {add_run(a, &ComparedFigure::a, sections), add_run(b, &ComparedFigure::b, sections),
          sections.totals.figures(), sections.memory.figures(), sections.layers.figures()};
}

std::string comparison_json(const Comparison& comparison) {
  Json values = Json::array();
  for (const ComparedTensor& tensor : comparison.values) {
    values.push_back({{"name", tensor.name},
                      {"largest_difference", tensor.largest_difference},
                      {"relative_error", tensor.relative_error},
                      {"same_argmax", tensor.same_argmax}});
  }
  return json_text({{"format", 1},
                    {"a", run_object(comparison.a)},
                    {"b", run_object(comparison.b)},
                    {"totals", figures_array(comparison.totals)},
                    {"memory", figures_array(comparison.memory)},
                    {"layers", figures_array(comparison.layers)},
                    {"values", values}});
}

}  // namespace tilesim::traces
