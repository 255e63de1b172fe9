#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/numbers.hpp"

// Predictions beside measurements. An error is relative: 0.05 is a prediction 5% too slow.
namespace tilesim::traces {

struct SetOrigin {
  std::string name;
  std::string provenance = "hardware";
  std::string source;
  std::string caveats;
  std::optional<double> bound;  ///< On the mean error.
};

struct Prediction {
  std::string id;
  std::string arch;
  bool in_cycles = false;  ///< Otherwise in seconds.
  double measured = 0;
  double predicted = 0;
  std::optional<double> measured_bytes;
  double predicted_bytes = 0;
  bool fits = true;
  bool held_out = false;                 ///< Of a fit.
  std::vector<double> baseline_terms;    ///< Those of a linear formula, each over the measured time.
  std::optional<double> baseline_error;  ///< Of that formula, fitted to other models.

  /// The chip ran every row, so one that does not fit is wholly wrong.
  double error() const { return fits ? predicted / measured - 1 : 1; }
};

struct SetResult {
  SetOrigin origin;
  std::vector<Prediction> rows;
};

struct FittedKey {
  std::string name;
  std::string before;
  std::string after;
  bool at_bound = false;
  std::string least;  ///< The ends of its 95% interval.
  std::string most;
};

struct FittedArchitecture {
  std::string base;  ///< A preset's name or a path.
  std::string file;  ///< In the output folder.
  std::vector<FittedKey> keys;
};

struct Validation {
  std::vector<SetResult> sets;
  std::vector<FittedArchitecture> fitted;  ///< Empty without a fit.
  std::vector<std::string> warnings;       ///< Of the fit.
};

struct ErrorSummary {
  Index rows = 0;
  double mean = 0;  ///< Of the magnitudes.
  double bias = 0;
  double worst = 0;
  std::string worst_id;
};

ErrorSummary time_errors(const SetResult& set);
ErrorSummary held_out_errors(const SetResult& set);
/// On the held-out rows.
ErrorSummary baseline_errors(const SetResult& set);
ErrorSummary byte_errors(const SetResult& set);
bool keeps_bound(const SetResult& set);

std::string validation_text(const Validation& validation);
std::string validation_json(const Validation& validation);

}  // namespace tilesim::traces
