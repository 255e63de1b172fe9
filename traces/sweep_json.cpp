#include <nlohmann/json.hpp>

#include "traces/json.hpp"
#include "traces/sweep_results.hpp"

namespace tilesim::traces {

NLOHMANN_JSON_SERIALIZE_ENUM(PointStatus, {{PointStatus::Failed, "failed"},
                                           {PointStatus::Ok, "ok"},
                                           {PointStatus::DoesNotFit, "does_not_fit"},
                                           {PointStatus::Skipped, "skipped"}})

namespace {

/// The one list of what a kept point holds, for writing and for reading.
void visit_members(auto& outcome, const auto& visit) {
  visit("status", outcome.status);
  visit("message", outcome.message);
  visit("chips", outcome.chips);
  visit("cycles", outcome.cycles);
  visit("seconds", outcome.seconds);
  visit("samples", outcome.samples);
  visit("share_of_peak", outcome.share_of_peak);
  visit("peak_tile_bytes", outcome.peak_tile_bytes);
  visit("area_parts", outcome.estimates.area_parts);
  visit("energy_parts", outcome.estimates.energy_parts);
  visit("limit", outcome.limit);
  visit("tokens", outcome.tokens);
  visit("tokens_per_second", outcome.tokens_per_second);
  visit("first_token_seconds", outcome.first_token_seconds);
  visit("seconds_per_token", outcome.seconds_per_token);
}

Json row_index(int row) { return row < 0 ? Json() : Json(row); }

Json point_object(const SweepRow& row) {
  Json figures = Json::object();
  for (const Figure& figure : sweep_figures()) {
    if (figure.is_known_for(row.outcome)) figures[figure.name] = figure.of(row.outcome);
  }
  return {{"model", row.model},         {"values", row.values},           {"status", row.outcome.status},
          {"figures", figures},         {"eligible", row.eligible},       {"pareto", row.pareto},
          {"limit", row.outcome.limit}, {"message", row.outcome.message}, {"command", row.command}};
}

Json verdict_object(const ModelVerdict& verdict) {
  Json upsets = Json::array();
  for (const Upset& upset : verdict.upsets)
    upsets.push_back({{"price", upset.price}, {"factor", upset.factor}, {"winner", row_index(upset.winner)}});
  return {{"name", verdict.model}, {"winner", row_index(verdict.winner)}, {"upsets", upsets}};
}

}  // namespace

std::string outcome_json(const Outcome& outcome) {
  Json object;
  visit_members(outcome, [&](const char* key, const auto& member) { object[key] = member; });
  return json_text(object);
}

std::optional<Outcome> read_outcome(const std::string& path) {
  try {
    const Json object = read_json(path);
    Outcome outcome;
    visit_members(outcome, [&](const char* key, auto& member) { object.at(key).get_to(member); });
    return outcome;
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string sweep_json(const SweepResults& results) {
  const auto bound = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json object{{"format", 1}, {"sweep", results.name}, {"keys", results.keys}, {"constraints", Json::array()}};
  for (const Constraint& constraint : results.goals.constraints) {
    object["constraints"].push_back({{"figure", constraint.figure.name},
                                     {"min", bound(constraint.least)},
                                     {"max", bound(constraint.most)}});
  }
  for (const Objective& objective : results.goals.objectives)
    object["objectives"].push_back({{"figure", objective.figure.name}, {"maximize", objective.maximize}});
  for (const ModelVerdict& verdict : results.models) object["models"].push_back(verdict_object(verdict));
  for (const SweepRow& row : results.rows) object["points"].push_back(point_object(row));
  return json_text(object);
}

}  // namespace tilesim::traces
