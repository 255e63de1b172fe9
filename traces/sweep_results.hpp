#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "traces/findings.hpp"

namespace tilesim::traces {

struct Generation;
struct Report;

enum class PointStatus : std::uint8_t { Ok, DoesNotFit, Failed, Skipped };
inline constexpr std::array<std::string_view, 4> kPointStatusNames{"ok", "does_not_fit", "failed", "skipped"};

/// What a sweep keeps of one point's run.
struct Outcome {
  PointStatus status = PointStatus::Failed;
  std::string message;
  int chips = 0;  ///< 0 if the point gave no report, and so no figures.
  Cycles cycles = 0;
  double seconds = 0;
  Index samples = 0;
  double share_of_peak = 0;
  Bytes peak_tile_bytes = 0;
  Estimates estimates;
  std::string limit;  ///< The first of the report's limits.
  Index tokens = 0;   ///< That a step takes, or that `generate` adds.
  double tokens_per_second = 0;
  double first_token_seconds = 0;  ///< These two come only from `generate`.
  double seconds_per_token = 0;
};

Outcome outcome_of(const Report& report);
Outcome outcome_of(const Generation& generation);
std::string outcome_json(const Outcome& outcome);
/// Nothing if the file is missing or damaged.
std::optional<Outcome> read_outcome(const std::string& path);

/// A column of results.csv that can be an objective or a constraint.
struct Figure {
  std::string name;
  double (*of)(const Outcome&) = nullptr;
  /// Null if every point has the figure.
  bool (*applies)(const Outcome&) = nullptr;

  bool is_known_for(const Outcome& outcome) const {
    return outcome.chips > 0 && (applies == nullptr || applies(outcome));
  }
};

const std::vector<Figure>& sweep_figures();

struct Objective {
  Figure figure;
  bool maximize = true;
};

struct Constraint {
  Figure figure;
  std::optional<double> least;
  std::optional<double> most;
};

struct Goals {
  std::vector<Objective> objectives;  ///< The first names the winner, and the others break its ties.
  std::vector<Constraint> constraints;
};

struct SweepRow {
  int model = 0;                    ///< Index into SweepResults::models.
  std::vector<std::string> values;  ///< Of SweepResults::keys.
  std::string command;              ///< Runs this point alone.
  Outcome outcome;
  bool eligible = false;  ///< It fits, and keeps the constraints.
  bool pareto = false;
};

/// A change of one price that gives another winner.
struct Upset {
  std::string price;  ///< "sram area".
  double factor = 1;
  int winner = -1;
};

/// Winners are indices into SweepResults::rows; -1 if no point is eligible.
struct ModelVerdict {
  std::string model;
  int winner = -1;
  std::vector<Upset> upsets;
};

struct SweepResults {
  std::string name;
  std::vector<std::string> keys;
  Goals goals;
  std::vector<ModelVerdict> models;
  std::vector<SweepRow> rows;
};

std::string results_csv(const SweepResults& results);
std::string sweep_json(const SweepResults& results);
std::string sweep_text(const SweepResults& results);

}  // namespace tilesim::traces
