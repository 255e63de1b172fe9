#include "traces/validation.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/words.hpp"
#include "traces/json.hpp"
#include "traces/terminal.hpp"

namespace tilesim::traces {
namespace {

/// `error_of` gives nothing for a row that does not count.
template <typename ErrorOf>
ErrorSummary summarize_errors(const SetResult& set, ErrorOf error_of) {
  ErrorSummary summary;
  for (const Prediction& row : set.rows) {
    const std::optional<double> error = error_of(row);
    if (!error) continue;
    summary.mean += std::abs(*error);
    summary.bias += *error;
    if (summary.rows++ > 0 && std::abs(*error) <= std::abs(summary.worst)) continue;
    summary.worst = *error;
    summary.worst_id = row.id;
  }
  const auto count = static_cast<double>(std::max<Index>(1, summary.rows));
  summary.mean /= count;
  summary.bias /= count;
  return summary;
}

TextRow error_row(const std::string& name, const ErrorSummary& errors, const std::string& bound = {}) {
  return {name,
          std::to_string(errors.rows),
          percent(errors.mean),
          bound,
          fmt::format("{:+.1f}%", 100 * errors.bias),
          fmt::format("{:+.0f}%", 100 * errors.worst),
          errors.worst_id};
}

void add_set_rows(const SetResult& set, std::vector<TextRow>& rows) {
  const std::optional<double> bound = set.origin.bound;
  rows.push_back(
      error_row(set.origin.name, time_errors(set), bound ? fmt::format("{:g}%", 100 * *bound) : "none"));
  if (const ErrorSummary held = held_out_errors(set); held.rows > 0)
    rows.push_back(error_row("  held out", held));
  if (const ErrorSummary baseline = baseline_errors(set); baseline.rows > 0)
    rows.push_back(error_row("  a linear formula", baseline));
  if (const ErrorSummary bytes = byte_errors(set); bytes.rows > 0)
    rows.push_back(error_row("  total_bytes", bytes, "none"));
}

std::string fitted_table(const FittedArchitecture& architecture) {
  std::vector<TextRow> rows{{architecture.file, "was", "fitted", "95% interval", ""}};
  for (const FittedKey& key : architecture.keys)
    rows.push_back(
        {key.name, key.before, key.after, key.least + " to " + key.most, key.at_bound ? "at its bound" : ""});
  return text_table(rows, "lrrrl");
}

Json errors_object(const ErrorSummary& errors) {
  if (errors.rows == 0) return {};
  return {{"rows", errors.rows},
          {"mean_error", errors.mean},
          {"bias", errors.bias},
          {"worst_error", errors.worst},
          {"worst_row", errors.worst_id}};
}

Json prediction_object(const Prediction& row) {
  Json object{{"id", row.id},
              {"arch", row.arch},
              {"unit", row.in_cycles ? "cycles" : "seconds"},
              {"measured", row.measured},
              {"predicted", row.predicted},
              {"error", row.error()},
              {"fits", row.fits},
              {"held_out", row.held_out}};
  if (row.measured_bytes)
    object["total_bytes"] = {{"measured", *row.measured_bytes}, {"predicted", row.predicted_bytes}};
  return object;
}

Json set_object(const SetResult& set) {
  const SetOrigin& origin = set.origin;
  Json object{{"name", origin.name},
              {"provenance", origin.provenance},
              {"source", origin.source},
              {"caveats", origin.caveats},
              {"bound", origin.bound ? Json(*origin.bound) : Json()},
              {"within_bound", keeps_bound(set)},
              {"time", errors_object(time_errors(set))},
              {"held_out", errors_object(held_out_errors(set))},
              {"baseline", errors_object(baseline_errors(set))},
              {"total_bytes", errors_object(byte_errors(set))}};
  for (const Prediction& row : set.rows) object["rows"].push_back(prediction_object(row));
  return object;
}

Json fitted_object(const FittedArchitecture& architecture) {
  Json object{{"extends", architecture.base}, {"file", architecture.file}};
  for (const FittedKey& key : architecture.keys) {
    object["keys"].push_back({{"key", key.name},
                              {"before", key.before},
                              {"after", key.after},
                              {"at_bound", key.at_bound},
                              {"least", key.least},
                              {"most", key.most}});
  }
  return object;
}

}  // namespace

ErrorSummary time_errors(const SetResult& set) {
  return summarize_errors(set, [](const Prediction& row) { return row.error(); });
}

ErrorSummary held_out_errors(const SetResult& set) {
  return summarize_errors(
      set, [](const Prediction& row) { return row.held_out ? std::optional(row.error()) : std::nullopt; });
}

ErrorSummary baseline_errors(const SetResult& set) {
  return summarize_errors(
      set, [](const Prediction& row) { return row.held_out ? row.baseline_error : std::nullopt; });
}

ErrorSummary byte_errors(const SetResult& set) {
  return summarize_errors(set, [](const Prediction& row) {
    return row.measured_bytes ? std::optional(row.predicted_bytes / *row.measured_bytes - 1) : std::nullopt;
  });
}

bool keeps_bound(const SetResult& set) {
  return !set.origin.bound || time_errors(set).mean <= *set.origin.bound;
}

std::string validation_text(const Validation& validation) {
  std::vector<std::string> tables;
  for (const char* provenance : {"hardware", "vendor estimator"}) {
    std::vector<TextRow> rows{{provenance, "rows", "mean error", "bound", "bias", "worst", "in row"}};
    for (const SetResult& set : validation.sets) {
      if (set.origin.provenance == provenance) add_set_rows(set, rows);
    }
    if (rows.size() > 1) tables.push_back(text_table(rows, "lrrrrrl"));
  }
  for (const FittedArchitecture& architecture : validation.fitted)
    tables.push_back(fitted_table(architecture));
  return join(tables, "\n");
}

std::string validation_json(const Validation& validation) {
  Json object{
      {"format", 1}, {"sets", Json::array()}, {"fitted", Json::array()}, {"warnings", validation.warnings}};
  for (const SetResult& set : validation.sets) object["sets"].push_back(set_object(set));
  for (const FittedArchitecture& architecture : validation.fitted)
    object["fitted"].push_back(fitted_object(architecture));
  return json_text(object);
}

}  // namespace tilesim::traces
