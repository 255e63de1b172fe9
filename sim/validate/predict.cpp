#include "sim/validate/predict.hpp"

#include <thread>

#include "base/parallel.hpp"
#include "base/suggest.hpp"
#include "frontends/yaml/yaml_model.hpp"
#include "sim/runtime/job.hpp"
#include "sim/validate/baseline.hpp"
#include "sim/validate/folds.hpp"

namespace tilesim::sim {
namespace {

Job job_of_row(const Measurement& row, Settings settings) {
  settings.insert(row.settings.begin(), row.settings.end());
  if (row.model.is_text()) return load_job({.model = row.model.text, .arch = row.arch, .settings = settings});
  check_sections(settings);
  Job job{.target = load_target(row.arch, settings)};
  job.model = frontends::load_yaml_document(row.model, row.place,
                                            {.target = &job.target, .settings = settings, .values = false});
  return job;
}

Cycles measured_cycles(const traces::Report& report, const std::string& name) {
  if (name.empty()) return report.cycles.total();
  std::vector<std::string> names;
  for (const traces::LayerReport& layer : report.layers) {
    if (layer.name == name) return layer.cycles.total();
    names.push_back(layer.name);
  }
  refuse_unknown("layer", name, names);
}

std::string row_place(const Measurement& row) { return fmt::format("{}: '{}'", row.place, row.id); }

}  // namespace

void check_rows(const MeasurementSet& set) {
  parallel_for(std::ssize(set.rows), [&](Index row) {
    at_place(row_place(set.rows[row]), [&] { job_of_row(set.rows[row], {}); });
  });
}

traces::Prediction predict(const Measurement& row, const Settings& settings) {
  traces::Prediction prediction{.id = row.id,
                                .arch = file_stem(row.arch),
                                .in_cycles = row.in_cycles,
                                .measured = row.measured,
                                .measured_bytes = row.total_bytes};
  try {
    at_place(row_place(row), [&] {
      Job job = job_of_row(row, settings);
      prediction.baseline_terms = baseline_terms(job.model, job.target);
      for (double& term : prediction.baseline_terms)
        term /= row.measured * (row.in_cycles ? 1 : job.target.clock);
      const traces::Report report = run_job(std::move(job)).report;
      prediction.fits = report.memory.fits;
      prediction.predicted =
          static_cast<double>(measured_cycles(report, row.layer)) / (row.in_cycles ? 1 : report.clock_hertz);
      prediction.predicted_bytes = static_cast<double>(report.memory.peak_total_bytes);
    });
  } catch (const FitError&) {
    prediction.fits = false;
  }
  return prediction;
}

void each_row(std::size_t count, const std::string& task, const ValidationProgress& progress,
              const std::function<void(std::size_t row)>& work) {
  const std::thread::id caller = std::this_thread::get_id();
  parallel_for(static_cast<Index>(count), [&](Index row) {
    if (std::this_thread::get_id() == caller)
      progress(task, static_cast<double>(row) / static_cast<double>(count));
    work(row);
  });
}

traces::SetResult predict_set(const MeasurementSet& set, const ValidationProgress& progress) {
  traces::SetResult result{set.origin, std::vector<traces::Prediction>(set.rows.size())};
  each_row(set.rows.size(), set.origin.name, progress,
           [&](std::size_t row) { result.rows[row] = predict(set.rows[row]); });
  const std::vector<int> folds = Folds().deal(set);
  fit_baseline(result.rows, folds);
  for (std::size_t row = 0; set.was_fitted && row < folds.size(); ++row)
    result.rows[row].held_out = !*set.was_fitted || folds[row] == kHeldFold;
  return result;
}

}  // namespace tilesim::sim
