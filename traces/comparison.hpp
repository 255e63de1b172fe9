#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tilesim::traces {

/// One figure of two runs. A layer may be in only one of them.
struct ComparedFigure {
  std::string name;
  std::optional<double> a;
  std::optional<double> b;

  /// b / a, where both exist and a is not 0.
  std::optional<double> ratio() const;
};

/// How far B's value of a fetched tensor is from A's.
struct ComparedTensor {
  std::string name;
  double largest_difference = 0;
  double relative_error = 0;  ///< The norm of the difference, over A's.
  double same_argmax = 1;     ///< The share of rows whose largest element is the same one.
};

struct ComparedRun {
  std::string path;
  std::string model;
  std::string arch;
  std::string settings;
  bool fits = true;
  std::map<std::string, std::string> values;  ///< The file of each fetched tensor, within its folder.
};

struct Comparison {
  ComparedRun a;
  ComparedRun b;
  std::vector<ComparedFigure> totals;  ///< Named by their keys in report.json.
  std::vector<ComparedFigure> memory;  ///< The fullest tile's bytes by category.
  std::vector<ComparedFigure> layers;  ///< Cycles.
  std::vector<ComparedTensor> values;
};

/// The report of a run that is named by its output folder, or by that file.
std::string report_path(const std::string& run);

/// Each path is an output folder, or a report.
Comparison compare_runs(const std::string& a, const std::string& b);

std::string comparison_json(const Comparison& comparison);

/// Shows only the layers that differ most, unless `all_layers`.
std::string comparison_text(const Comparison& comparison, bool all_layers);

}  // namespace tilesim::traces
