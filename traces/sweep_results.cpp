#include "traces/sweep_results.hpp"

#include <algorithm>

#include "base/words.hpp"
#include "traces/csv.hpp"
#include "traces/figures.hpp"
#include "traces/generation.hpp"
#include "traces/terminal.hpp"

namespace tilesim::traces {
namespace {

/// The figures before the column `pareto`.
constexpr std::size_t kLeadingFigures = 7;

std::string status_name(const Outcome& outcome) {
  return std::string(kPointStatusNames[static_cast<std::size_t>(outcome.status)]);
}

std::vector<Figure> figure_columns(const SweepResults& results) {
  std::vector<Figure> columns = sweep_figures();
  std::erase_if(columns, [&](const Figure& figure) {
    return figure.applies != nullptr && std::ranges::none_of(results.rows, [&](const SweepRow& row) {
             return figure.is_known_for(row.outcome);
           });
  });
  return columns;
}

void add_results_row(const SweepResults& results, const std::vector<Figure>& columns, const SweepRow& row,
                     Csv& csv) {
  if (results.models.size() > 1) csv.text(results.models[row.model].model);
  for (const std::string& value : row.values) csv.text(value);
  csv.text(status_name(row.outcome));
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (at == kLeadingFigures) csv.text(row.pareto ? "true" : "false").text(row.eligible ? "true" : "false");
    if (!columns[at].is_known_for(row.outcome)) {
      csv.text("");
    } else {
      csv.real(columns[at].of(row.outcome));
    }
  }
  csv.text(row.outcome.limit).text(row.outcome.message).end_row();
}

std::string point_name(const SweepResults& results, int row) {
  if (row < 0) return "no point";
  std::vector<std::string> parts;
  for (std::size_t key = 0; key < results.keys.size(); ++key)
    parts.push_back(results.keys[key] + "=" + results.rows[row].values[key]);
  return join(parts);
}

std::string front_table(const SweepResults& results, int model) {
  constexpr std::size_t kMostShown = 12;
  const std::vector<Objective>& objectives = results.goals.objectives;
  std::vector<const SweepRow*> front;
  for (const SweepRow& row : results.rows) {
    if (row.pareto && row.model == model) front.push_back(&row);
  }
  std::ranges::stable_sort(front, {}, [&](const SweepRow* row) {
    return objectives.front().figure.of(row->outcome) * (objectives.front().maximize ? -1 : 1);
  });
  std::vector<TextRow> table{results.keys};
  for (const Objective& objective : objectives) table.front().push_back(objective.figure.name);
  const std::string alignment = std::string(table.front().size(), 'r') + "l";
  table.front().emplace_back("limited by");
  for (std::size_t at = 0; at < std::min(front.size(), kMostShown); ++at) {
    TextRow& line = table.emplace_back(front[at]->values);
    for (const Objective& objective : objectives)
      line.push_back(scaled(objective.figure.of(front[at]->outcome)));
    line.push_back(front[at]->outcome.limit);
  }
  const std::string rest =
      front.size() > kMostShown ? fmt::format("  and {} more\n", front.size() - kMostShown) : "";
  return text_table(table, alignment) + rest;
}

std::string verdict_text(const SweepResults& results, int model) {
  const ModelVerdict& verdict = results.models[model];
  if (verdict.winner < 0)
    return fmt::format("\n{}: no point fits and keeps the constraints\n", verdict.model);
  std::string text = fmt::format("\n{}: the winner is {}. The Pareto front:\n{}", verdict.model,
                                 point_name(results, verdict.winner), front_table(results, model));
  if (verdict.upsets.empty()) return text + "  The winner survives 30% more or less in each price.\n";
  std::vector<TextRow> rows;
  rows.reserve(verdict.upsets.size());
  for (const Upset& upset : verdict.upsets) {
    rows.push_back({fmt::format("  {} {:+.0f}%", upset.price, 100 * (upset.factor - 1)),
                    point_name(results, upset.winner) + " wins"});
  }
  return text + "  The winner does not survive 30% more or less in these prices:\n" + text_table(rows, "ll");
}

}  // namespace

Outcome outcome_of(const Report& report) {
  return {.status = report.memory.fits ? PointStatus::Ok : PointStatus::DoesNotFit,
          .chips = report.chips,
          .cycles = report.cycles.total(),
          .seconds = report.seconds(),
          .samples = report.samples,
          .share_of_peak = share_of_peak(report),
          .peak_tile_bytes = report.memory.peak_tile_bytes,
          .estimates = report.findings.estimates,
          .limit = report.findings.limits.empty() ? "" : report.findings.limits.front().cause,
          .tokens = report.tokens,
          .tokens_per_second = tokens_per_second(report)};
}

Outcome outcome_of(const Generation& generation) {
  Outcome outcome = outcome_of(generation.last);
  outcome.seconds = generation.seconds;
  outcome.cycles = whole_cycles(generation.seconds * generation.last.clock_hertz);
  outcome.share_of_peak =
      ratio(ratio(generation.flops, generation.seconds), generation.last.peak_flops_per_second);
  outcome.estimates = generation.estimates;
  outcome.tokens = generation.all_new_tokens();
  outcome.tokens_per_second = generation.tokens_per_second();
  outcome.first_token_seconds = generation.first_token_seconds();
  outcome.seconds_per_token = generation.seconds_per_token();
  return outcome;
}

const std::vector<Figure>& sweep_figures() {
  using Point = const Outcome&;
  constexpr auto kHasTokens = [](Point point) { return point.tokens > 0; };
  constexpr auto kGenerates = [](Point point) { return point.first_token_seconds > 0; };
  static const std::vector<Figure> figures{
      {"cycles", [](Point point) { return static_cast<double>(point.cycles); }},
      {"seconds", [](Point point) { return point.seconds; }},
      {"samples_per_second", [](Point point) { return ratio(point.samples, point.seconds); }},
      {"peak_tile_bytes", [](Point point) { return static_cast<double>(point.peak_tile_bytes); }},
      {"chips", [](Point point) { return static_cast<double>(point.chips); }},
      {"energy_joules", [](Point point) { return point.estimates.energy_joules(); }},
      {"area_mm2", [](Point point) { return point.estimates.area_mm2(); }},
      {"watts", [](Point point) { return ratio(point.estimates.energy_joules(), point.seconds); }},
      {"samples_per_joule",
       [](Point point) { return ratio(point.samples, point.estimates.energy_joules()); }},
      {"share_of_peak", [](Point point) { return point.share_of_peak; }},
      {"tokens_per_second", [](Point point) { return point.tokens_per_second; }, kHasTokens},
      {"joules_per_token", [](Point point) { return ratio(point.estimates.energy_joules(), point.tokens); },
       kHasTokens},
      {"first_token_seconds", [](Point point) { return point.first_token_seconds; }, kGenerates},
      {"seconds_per_token", [](Point point) { return point.seconds_per_token; }, kGenerates},
  };
  return figures;
}

std::string results_csv(const SweepResults& results) {
  const std::vector<Figure> columns = figure_columns(results);
  Csv csv;
  if (results.models.size() > 1) csv.text("model");
  for (const std::string& key : results.keys) csv.text(key);
  csv.text("status");
  for (std::size_t at = 0; at < columns.size(); ++at) {
    if (at == kLeadingFigures) csv.text("pareto").text("eligible");
    csv.text(columns[at].name);
  }
  csv.text("limit").text("message").end_row();
  for (const SweepRow& row : results.rows) add_results_row(results, columns, row, csv);
  return csv.content();
}

std::string sweep_text(const SweepResults& results) {
  const auto status_of = [](const SweepRow& row) { return row.outcome.status; };
  const auto count = [&](PointStatus status) { return std::ranges::count(results.rows, status, status_of); };
  std::string text =
      fmt::format("{}: {} points; {} fit, {} do not, {} failed\n", results.name, results.rows.size(),
                  count(PointStatus::Ok), count(PointStatus::DoesNotFit), count(PointStatus::Failed));
  if (count(PointStatus::Skipped) > 0)
    text += fmt::format("  {} were skipped, as their chips or their area break a constraint\n",
                        count(PointStatus::Skipped));
  const auto failed = std::ranges::find(results.rows, PointStatus::Failed, status_of);
  if (failed != results.rows.end()) {
    text += fmt::format("  the first to fail, {}: {}\n",
                        point_name(results, static_cast<int>(failed - results.rows.begin())),
                        failed->outcome.message);
  }
  for (int model = 0; model < std::ssize(results.models); ++model) text += verdict_text(results, model);
  return text;
}

}  // namespace tilesim::traces
