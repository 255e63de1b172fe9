#include <filesystem>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "base/words.hpp"
#include "sim/cli/progress.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/explore/fingerprint.hpp"
#include "sim/explore/slurm.hpp"
#include "traces/html/page.hpp"

namespace tilesim::sim {
namespace {

using Losses = std::map<std::string, std::string>;

constexpr double kDefaultTimeLimit = 600;

double time_limit_of(const Arguments& arguments) {
  constexpr double kLongest = 1e7;
  const double seconds = arguments.number("time-limit", kDefaultTimeLimit);
  if (seconds <= 0 || seconds > kLongest)
    refuse("--time-limit: must be above 0 and at most {} seconds", kLongest);
  return seconds;
}

std::vector<std::string> sbatch_options_of(const Arguments& arguments) {
  std::vector<std::string> options;
  if (arguments.has("partition")) options.push_back("--partition=" + arguments.text("partition"));
  for (const std::string& option : arguments.all("sbatch"))
    options.push_back(option.starts_with('-') ? option : "--" + option);
  if (!options.empty() && !arguments.has("slurm")) refuse("--partition and --sbatch need --slurm");
  return options;
}

/// A point that failed is tried again, because the time limit or the host may have been the cause.
std::vector<PointTask> unfinished(const std::vector<PointTask>& tasks) {
  std::vector<PointTask> left;
  std::set<std::string> seen;
  for (const PointTask& task : tasks) {
    const std::optional<traces::Outcome> kept = traces::read_outcome(task.outcome_path);
    if ((kept && kept->status != traces::PointStatus::Failed) || !seen.insert(task.outcome_path).second)
      continue;
    std::filesystem::remove(task.outcome_path);
    left.push_back(task);
  }
  return left;
}

Losses run_unfinished(const std::vector<PointTask>& tasks, const std::string& store,
                      const Arguments& arguments, const Console& console) {
  const double time_limit = time_limit_of(arguments);
  const std::vector<std::string> sbatch_options = sbatch_options_of(arguments);
  const Index jobs = arguments.integer("jobs", 0, 1);
  std::optional<SlurmArray> slurm;
  if (arguments.has("slurm")) {
    slurm.emplace(store + "/slurm", console.program, [&](const std::string& text) { console.tell(text); });
    slurm->await_earlier();
  }
  std::filesystem::create_directories(store);
  const Batch batch{unfinished(tasks), time_limit};
  const Index count = std::ssize(batch.tasks);
  console.tell(fmt::format("{} of {} points to run", count, tasks.size()));
  if (count == 0) return {};

  ProgressBar bar(console);
  const auto progress = [&](Index ended) {
    bar.show(fmt::format("{} of {} points", ended, count),
             static_cast<double>(ended) / static_cast<double>(count));
  };
  if (slurm) return slurm->run(batch, sbatch_options, jobs, progress);
  run_in_processes(batch, jobs > 0 ? jobs : std::max(1U, std::thread::hardware_concurrency()), progress);
  return {};
}

int run_sweep(const Arguments& arguments, const Console& console) {
  if (!writes_files(arguments, console)) refuse("a sweep needs --out, where it keeps its points");
  const Sweep sweep = read_sweep(arguments.operands[0], arguments.text("arch"), arguments.bindings("set"),
                                 arguments.all("op-package"));
  std::vector<traces::SweepRow> rows = list_rows(sweep);
  check_readable(sweep, rows);

  const std::string store = output_path(arguments) + "/points";
  Fingerprinter fingerprint;
  std::vector<PointTask> tasks;
  std::vector<traces::SweepRow*> to_run;
  for (traces::SweepRow& row : rows) {
    const Point point = point_of(sweep, row);
    if (const std::optional<traces::Outcome> skipped = skip_in_advance(point, sweep.goals)) {
      row.outcome = *skipped;
      continue;
    }
    to_run.push_back(&row);
    tasks.push_back({point, fmt::format("{}/{}.json", store, fingerprint(point))});
  }
  traces::OutputFolder folder = open_folder(output_path(arguments), arguments, console);
  Losses losses = run_unfinished(tasks, store, arguments, console);
  for (std::size_t at = 0; at < tasks.size(); ++at) {
    const std::string& path = tasks[at].outcome_path;
    const std::optional<traces::Outcome> kept = traces::read_outcome(path);
    if (!kept) losses.try_emplace(path, "its result cannot be read from " + path);
    to_run[at]->outcome = kept ? *kept : traces::Outcome{.message = losses.at(path)};
  }

  const traces::SweepResults results = judge(sweep, std::move(rows));
  const std::string json = traces::sweep_json(results);
  folder.add("results.csv", traces::results_csv(results));
  folder.add("results.json", json);
  folder.add("report.html", traces::html_page(results.name, "sweep.js", json));
  folder.commit();
  print_result(json, traces::sweep_text(results),
               "results.csv and report.html are in " + output_path(arguments), arguments, console);
  if (losses.empty()) return kExitDone;
  console.tell(
      fmt::format("{} points have no result, and the same command runs only those again. The first: {}",
                  losses.size(), losses.begin()->second));
  return kExitFailed;
}

const RegisterCommand kSweepCommand({
    .name = "sweep",
    .operands = "FILE",
    .summary = "Explore architectures and plans: run every point of a sweep file.",
    .option_groups =
        {folder_options(),
         json_options(),
         machine_options(),
         {{"op-package", "LIBRARY", "load a shared library of ops and rewrite rules for every point", true},
          {"jobs", "N", "points that run at once; default: one for each core, or as Slurm allows"},
          {"time-limit", "SECONDS", fmt::format("for each point; default {}", kDefaultTimeLimit)},
          {"slurm", "", "run the points as a Slurm job array; --out must be on a shared file system"},
          {"partition", "NAME", "the Slurm partition"},
          {"sbatch", "OPTION=VALUE", "any other option of sbatch, such as time=10 or mem=4G", true}}},
    .run = run_sweep,
});

const RegisterCommand kSweepTaskCommand({
    .name = "sweep-task",
    .operands = "QUEUE N",
    .summary = "Run one task of a sweep's Slurm array; 'sweep --slurm' submits these.",
    .run =
        [](const Arguments& arguments, const Console& /*console*/) {
          run_array_element(arguments.operands[0], parse_integer(arguments.operands[1]));
          return kExitDone;
        },
});

}  // namespace
}  // namespace tilesim::sim
