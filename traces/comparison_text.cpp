#include <algorithm>
#include <cmath>

#include "traces/comparison.hpp"
#include "traces/terminal.hpp"

namespace tilesim::traces {
namespace {

std::string figure_text(std::optional<double> value) {
  if (!value) return "-";
  const bool is_count = (*value == std::floor(*value) || *value > 1000) && std::abs(*value) < 1e18;
  return is_count ? grouped(std::llround(*value)) : fmt::format("{:.4g}", *value);
}

void add_section(std::vector<TextRow>& rows, const std::string& title,
                 const std::vector<ComparedFigure>& figures) {
  rows.emplace_back();
  rows.push_back({title, "A", "B", "B / A"});
  for (const ComparedFigure& figure : figures) {
    if (figure.a.value_or(0) == 0 && figure.b.value_or(0) == 0) continue;
    const std::optional<double> change = figure.ratio();
    rows.push_back({"  " + figure.name, figure_text(figure.a), figure_text(figure.b),
                    change ? fmt::format("{:.3f}", *change) : "-"});
  }
}

std::string run_line(char letter, const ComparedRun& run) {
  return fmt::format("{}  {}: {} on {}{}{}\n", letter, run.path, run.model, run.arch,
                     run.settings.empty() ? "" : " with " + run.settings, run.fits ? "" : " (does not fit)");
}

}  // namespace

std::string comparison_text(const Comparison& comparison, bool all_layers) {
  constexpr std::size_t kLayersShown = 10;
  std::vector<ComparedFigure> layers = comparison.layers;
  if (!all_layers) {
    std::erase_if(layers, [](const ComparedFigure& layer) { return layer.a == layer.b; });
    std::ranges::stable_sort(layers, {}, [](const ComparedFigure& layer) {
      return -std::abs(layer.b.value_or(0) - layer.a.value_or(0));
    });
    layers.resize(std::min(layers.size(), kLayersShown));
  }
  std::vector<TextRow> rows;
  add_section(rows, "totals", comparison.totals);
  add_section(rows, "bytes on the fullest tile", comparison.memory);
  if (layers.empty()) {
    rows.insert(rows.end(), {{}, {"no layer changed"}});
  } else {
    add_section(rows, all_layers ? "cycles of each layer" : "cycles of the layers that differ most", layers);
  }
  if (!comparison.values.empty())
    rows.insert(rows.end(), {{}, {"fetched tensors", "largest difference", "relative error", "same argmax"}});
  for (const ComparedTensor& tensor : comparison.values) {
    rows.push_back({"  " + tensor.name, fmt::format("{:.4g}", tensor.largest_difference),
                    fmt::format("{:.4g}", tensor.relative_error),
                    fmt::format("{:.1f}%", 100 * tensor.same_argmax)});
  }
  return run_line('A', comparison.a) + run_line('B', comparison.b) + text_table(rows, "lrrr");
}

}  // namespace tilesim::traces
