#include <filesystem>

#include "base/words.hpp"
#include "sim/cli/progress.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/validate/fit.hpp"
#include "sim/validate/timing_table.hpp"
#include "traces/html/page.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

/// Tells the operands that name measurements from the further keys of `--fit A B`.
bool names_measurements(const std::string& word) {
  const std::filesystem::path extension = std::filesystem::path(word).extension();
  std::error_code unreadable;
  if (std::filesystem::exists(word, unreadable)) return true;
  if (word.find('=') != std::string::npos || word == "clock" || word.ends_with("_latency")) return false;
  return extension.empty() || extension == ".json" || extension == ".yaml" || extension == ".yml" ||
         is_timing_table(word);
}

std::vector<MeasurementSet> read_sets(const std::vector<std::string>& names, const Arguments& arguments) {
  std::vector<MeasurementSet> sets;
  for (const std::string& name : names.empty() ? shelf_names(kMeasurements) : names)
    check_rows(sets.emplace_back(read_measurements(name, arguments.text("arch"), arguments.bindings("set"))));
  return sets;
}

/// A new result replaces the folder's files, so none of them may be an architecture that it rests on.
void check_not_replaced(const std::vector<MeasurementSet>& sets, const std::string& out) {
  for (const MeasurementSet& set : sets) {
    for (const Measurement& row : set.rows) {
      std::error_code missing;
      const std::filesystem::path own =
          std::filesystem::path(out) / std::filesystem::path(row.arch).filename();
      if (row.arch.ends_with("-fitted.yaml") && std::filesystem::equivalent(own, row.arch, missing))
        refuse("the results in {} would replace {}; choose another folder with --out", out, row.arch);
    }
  }
}

int report_failures(const traces::Validation& validation, const Console& console) {
  int status = kExitDone;
  for (const std::string& warning : validation.warnings) console.tell("warning: " + warning);
  for (const traces::SetResult& set : validation.sets) {
    if (!validation.fitted.empty() && traces::held_out_errors(set).rows == 0)
      console.tell(fmt::format("note: {} has one model, so none is held out, and its error flatters the fit",
                               set.origin.name));
    if (const auto unfit = std::ranges::count(set.rows, false, &traces::Prediction::fits); unfit > 0) {
      console.tell(fmt::format("note: {}: {} of {} rows do not fit in memory, and count as 100% off",
                               set.origin.name, unfit, set.rows.size()));
    }
    if (traces::keeps_bound(set)) continue;
    console.tell(fmt::format("{}: the mean error of {} is past its bound of {}", set.origin.name,
                             traces::percent(traces::time_errors(set).mean),
                             traces::percent(set.origin.bound.value_or(0))));
    if (validation.fitted.empty()) status = kExitFailed;
  }
  return status;
}

int run_validate(const Arguments& arguments, const Console& console) {
  std::vector<std::string> keys = arguments.all("fit");
  std::vector<std::string> names;
  for (const std::string& word : arguments.operands)
    (arguments.has("fit") && !names_measurements(word) ? keys : names).push_back(word);
  if (!keys.empty() && names.empty())
    refuse("--fit needs the measurements to fit to: a file, or some of {}", join(shelf_names(kMeasurements)));
  const Settings settings = arguments.bindings("set");
  const std::vector<MeasurementSet> sets = read_sets(names, arguments);
  const std::string out = output_path(arguments, keys.empty() ? "tilesim-validate" : "tilesim-fit");
  if (writes_files(arguments, console)) check_not_replaced(sets, out);
  traces::OutputFolder folder = open_folder(out, arguments, console);

  ProgressBar bar(console);
  const ValidationProgress progress = [&](const std::string& task, double done) { bar.show(task, done); };
  traces::Validation validation;
  if (keys.empty()) {
    for (const MeasurementSet& set : sets) validation.sets.push_back(predict_set(set, progress));
  } else {
    validation = fit_keys(sets, keys, settings, progress);
  }
  bar.clear();

  const std::string json = traces::validation_json(validation);
  folder.add("validation.json", json);
  folder.add("report.html", traces::html_page("Predicted against measured", "validate.js", json));
  for (const traces::FittedArchitecture& architecture : validation.fitted)
    folder.add(architecture.file, fitted_file(validation, architecture, settings));
  folder.commit();
  print_result(json, traces::validation_text(validation),
               (keys.empty() ? "report.html is in " : "The architecture and report.html are in ") + out,
               arguments, console);
  return report_failures(validation, console);
}

const RegisterCommand kValidateCommand({
    .name = "validate",
    .operands = "[FILE...]",
    .summary = "Predict measurements and state the error: files, shipped sets by name, or all of those.",
    .option_groups = {json_options(),
                      {{"out", "DIR", "where the files go; default tilesim-validate, or tilesim-fit"},
                       {"arch", "NAME|FILE", "in place of every row's architecture"},
                       {"set", "KEY=VALUE", "as for run, on every row", true},
                       {"fit", "KEY...",
                        "fit these times or rates of the architecture; KEY=LEAST..MOST bounds one", true}}},
    .run = run_validate,
});

}  // namespace
}  // namespace tilesim::sim
