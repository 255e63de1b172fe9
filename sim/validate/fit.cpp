#include "sim/validate/fit.hpp"

#include <cmath>
#include <filesystem>
#include <set>

#include "base/words.hpp"
#include "sim/validate/folds.hpp"
#include "sim/validate/free_key.hpp"
#include "sim/validate/least_error.hpp"
#include "traces/json.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

using Factors = std::vector<double>;

constexpr int kMostRounds = 6;
constexpr int kMostHalvings = 2;
/// A round that gains less in the mean error is the last.
constexpr double kLeastGain = 0.001;
/// Slopes are taken over a wide step, because plans change in jumps.
constexpr double kProbeStep = 0.25;

/// An interval reaches so many standard deviations to each side, which is 95%.
constexpr double kIntervalDeviations = 1.96;
/// Past this correlation, one key makes up for nearly all of a change in the other.
constexpr double kMostCorrelation = 0.95;

/// In each round, takes the slopes of the simulator's own predictions, and solves the linear problem.
class KeyFit {
 public:
  KeyFit(const std::vector<MeasurementSet>& sets, const std::vector<std::string>& words,
         const Settings& settings, const ValidationProgress& progress)
      : progress_(progress), key_count_(words.size()) {
    for (const MeasurementSet& set : sets) {
      const std::size_t before = rows_.size();
      const std::vector<int> folds = folds_.deal(set);
      for (std::size_t row = 0; row < set.rows.size(); ++row) {
        add_architecture(set.rows[row].arch, words, settings);
        if (folds[row] != kHeldFold) rows_.push_back(&set.rows[row]);
      }
      model_.weights.resize(rows_.size(), 1 / static_cast<double>(sets.size() * (rows_.size() - before)));
    }
    if (rows_.size() < key_count_)
      refuse(
          "--fit: there are more keys ({}) than rows to fit them to ({}, once a quarter of the models is "
          "held out)",
          key_count_, rows_.size());
    for (const FreeKey& key : first_keys()) {
      model_.at.push_back(key.first_factor());
      bounds_.push_back(key.factors());
    }
  }

  void run() {
    model_.errors = errors_at(model_.at, "the first values");
    for (int round = 1; round <= kMostRounds; ++round) {
      measure_slopes();
      const double before = mean(model_.errors);
      step_towards(least_absolute_error(model_, bounds_));
      if (before - mean(model_.errors) < kLeastGain) break;
    }
    estimate_covariance();
  }

  std::vector<int> folds_of(const MeasurementSet& set) { return folds_.deal(set); }

  std::vector<std::string> warnings() const {
    std::vector<std::string> warnings;
    for (std::size_t one = 0; one < key_count_; ++one) {
      for (std::size_t other = one + 1; other < key_count_; ++other) {
        const double correlation = covariance_[one][other] / (deviation(one) * deviation(other));
        if (std::abs(correlation) <= kMostCorrelation) continue;
        warnings.push_back(fmt::format(
            "these rows cannot tell {} and {} apart (a correlation of {:.3f}); fit one of them, or add rows "
            "that depend on one alone",
            first_keys()[one].name(), first_keys()[other].name(), correlation));
      }
    }
    return warnings;
  }

  Settings fitted_settings(const Measurement& row) const { return settings_at(model_.at, row); }

  std::vector<traces::FittedArchitecture> architectures() const {
    std::vector<traces::FittedArchitecture> result;
    std::set<std::string> files;
    for (const auto& [arch, keys] : keys_) {
      std::string file = file_stem(arch) + "-fitted.yaml";
      if (!files.insert(file).second) file.insert(0, fmt::format("{}-", result.size() + 1));
      result.push_back({arch, file});
      for (std::size_t key = 0; key < key_count_; ++key) {
        const double factor = model_.at[key];
        const auto [least, most] = bounds_[key];
        const double reach = kIntervalDeviations * deviation(key);
        auto [low, high] =
            keys[key].values_between(std::max(least, factor - reach), std::min(most, factor + reach));
        result.back().keys.push_back({keys[key].name(), keys[key].first_value(), keys[key].value_at(factor),
                                      factor == least || factor == most, std::move(low), std::move(high)});
      }
    }
    return result;
  }

 private:
  const std::vector<FreeKey>& first_keys() const { return keys_.at(rows_.front()->arch); }

  double deviation(std::size_t key) const { return std::sqrt(covariance_[key][key]); }

  /// The rows of one model err alike, so together they count as one observation.
  void estimate_covariance() {
    std::map<std::string, int> rows_of_model;
    for (const Measurement* row : rows_) ++rows_of_model[model_identity(*row)];
    LinearErrors observations = model_;
    for (std::size_t row = 0; row < rows_.size(); ++row)
      observations.weights[row] = 1.0 / rows_of_model.at(model_identity(*rows_[row]));
    covariance_ = covariance_of(observations, bounds_);
  }

  void add_architecture(const std::string& arch, const std::vector<std::string>& words,
                        const Settings& settings) {
    if (keys_.contains(arch)) return;
    const tiles::Target target = load_target(arch, settings);
    std::set<std::string> names;
    for (const std::string& word : words) {
      const FreeKey& key =
          keys_[arch].emplace_back(at_place("--fit " + word, [&] { return FreeKey(word, target); }));
      if (!names.insert(key.name()).second) refuse("--fit names '{}' twice", key.name());
    }
  }

  Settings settings_at(const Factors& factors, const Measurement& row) const {
    Settings settings;
    const std::vector<FreeKey>& keys = keys_.at(row.arch);
    for (std::size_t key = 0; key < key_count_; ++key)
      settings["arch." + keys[key].name()] = keys[key].value_at(factors[key]);
    return settings;
  }

  double error_at(const Factors& factors, std::size_t row) const {
    return predict(*rows_[row], settings_at(factors, *rows_[row])).error();
  }

  std::vector<double> errors_at(const Factors& factors, const std::string& task) const {
    std::vector<double> errors(rows_.size());
    each_row(rows_.size(), task, progress_, [&](std::size_t row) { errors[row] = error_at(factors, row); });
    return errors;
  }

  double mean(const std::vector<double>& errors) const {
    double sum = 0;
    for (std::size_t row = 0; row < errors.size(); ++row) sum += model_.weights[row] * std::abs(errors[row]);
    return sum;
  }

  /// A row that did not depend on a key in one round is not tried with it again.
  void measure_slopes() {
    const bool is_first = model_.slopes.empty();
    model_.slopes.resize(key_count_, std::vector<double>(rows_.size(), 1));
    for (std::size_t key = 0; key < key_count_; ++key) {
      const auto [least, most] = bounds_[key];
      const double from = model_.at[key];
      const double step = kProbeStep * std::max(from, 1.0);
      Factors probe = model_.at;
      probe[key] =
          std::clamp(most - from >= std::min(step, from - least) ? from + step : from - step, least, most);
      const std::string& name = first_keys()[key].name();
      std::vector<double>& slopes = model_.slopes[key];
      each_row(rows_.size(), name, progress_, [&](std::size_t row) {
        if (slopes[row] != 0) slopes[row] = (error_at(probe, row) - model_.errors[row]) / (probe[key] - from);
      });
      if (is_first && std::ranges::count(slopes, 0.0) == std::ssize(slopes))
        refuse("--fit {}: no row's time depends on this key, so these rows cannot fit it", name);
    }
  }

  /// Goes all the way, or part of it, or not at all if the error only grows.
  void step_towards(Factors goal) {
    for (int halvings = 0; halvings <= kMostHalvings && goal != model_.at; ++halvings) {
      std::vector<double> errors = errors_at(goal, "a step");
      if (mean(errors) < mean(model_.errors)) {
        model_.at = std::move(goal);
        model_.errors = std::move(errors);
        return;
      }
      for (std::size_t key = 0; key < key_count_; ++key) goal[key] = (goal[key] + model_.at[key]) / 2;
    }
  }

  const ValidationProgress& progress_;
  std::size_t key_count_;
  std::vector<const Measurement*> rows_;
  std::map<std::string, std::vector<FreeKey>> keys_;  ///< By architecture.
  std::vector<Range> bounds_;
  Folds folds_;
  LinearErrors model_;
  std::vector<std::vector<double>> covariance_;
};

std::string fit_statement(const traces::Validation& fit) {
  std::vector<std::string> parts;
  for (const traces::SetResult& set : fit.sets) {
    const traces::ErrorSummary held = traces::held_out_errors(set);
    parts.push_back(held.rows == 0 ? fmt::format("{}, with no row held out", set.origin.name)
                                   : fmt::format("{}, with a mean error of {} on held-out rows",
                                                 set.origin.name, traces::percent(held.mean)));
  }
  return fmt::format("Fitted to {}.", join(parts, "; "));
}

}  // namespace

traces::Validation fit_keys(const std::vector<MeasurementSet>& sets, const std::vector<std::string>& keys,
                            const Settings& settings, const ValidationProgress& progress) {
  for (const MeasurementSet& set : sets) {
    const traces::SetOrigin& first = sets.front().origin;
    if (set.origin.provenance == first.provenance) continue;
    refuse("--fit: {} is from {} and {} from {}, and one fit does not mix the two", first.name,
           first.provenance, set.origin.name, set.origin.provenance);
  }
  KeyFit fit(sets, keys, settings, progress);
  fit.run();
  traces::Validation result{.fitted = fit.architectures(), .warnings = fit.warnings()};
  for (MeasurementSet set : sets) {
    for (Measurement& row : set.rows) {
      for (auto& [key, value] : fit.fitted_settings(row)) row.settings[key] = value;
    }
    std::vector<traces::Prediction>& rows = result.sets.emplace_back(predict_set(set, progress)).rows;
    const std::vector<int> folds = fit.folds_of(set);
    for (std::size_t row = 0; row < rows.size(); ++row) rows[row].held_out = folds[row] == kHeldFold;
  }
  return result;
}

std::string fitted_file(const traces::Validation& fit, const traces::FittedArchitecture& architecture,
                        const Settings& settings) {
  const bool is_preset = std::ranges::count(shelf_names(kPresets), architecture.base) > 0;
  const std::string base =
      is_preset ? architecture.base : std::filesystem::canonical(architecture.base).string();
  std::string text =
      fmt::format("format: 1\nextends: {}\nvalidation: {}\nevidence: []\n\n",
                  is_preset ? base : traces::json_string(base), traces::json_string(fit_statement(fit)));
  tiles::Target target = load_target(architecture.base, settings);
  const KeyTable keys = architecture_keys(target);
  tiles::Target original = load_target(architecture.base);
  const KeyTable original_keys = architecture_keys(original);
  for (const Key& key : keys.keys()) {
    const auto fitted = std::ranges::find(architecture.keys, key.name, &traces::FittedKey::name);
    if (fitted != architecture.keys.end()) {
      text += fmt::format("{}: {}  # fitted; was {}\n", key.name, fitted->after, fitted->before);
    } else if (key.show() != original_keys.at(key.name).show()) {
      text += fmt::format("{}: {}  # assumed: from --set\n", key.name, key.show());
    }
  }
  return text;
}

}  // namespace tilesim::sim
