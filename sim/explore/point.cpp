#include "sim/explore/point.hpp"

#include "sim/generate/generate.hpp"
#include "sim/planning/plan_search.hpp"
#include "traces/findings_writers.hpp"

namespace tilesim::sim {
namespace {

/// The message names the plan.
traces::Outcome run_at_best_plan(const Point& point) {
  const PlanResults results = find_plans(job_spec(point), point.search);
  if (results.candidates.empty())
    return {traces::PointStatus::DoesNotFit, fmt::format("no plan fits on {} chips", point.search.chips)};
  traces::Outcome outcome = results.candidates.front().outcome;
  outcome.message = traces::flags_text(results.candidates.front().settings);
  return outcome;
}

}  // namespace

JobSpec job_spec(const Point& point) {
  JobSpec spec{.model = point.model, .arch = point.arch, .settings = point.settings};
  for (const auto& [input, shape] : point.shapes) spec.shapes[input] = parse_shape(shape);
  spec.op_packages = point.op_packages;
  return spec;
}

std::string run_command(const Point& point) {
  using traces::shell_word;
  const PlanGoal& goal = point.search;
  const char* verb = point.prompt > 0 ? "generate" : goal.chips > 0 ? "plan" : "run";
  std::string command =
      fmt::format("tilesim {} {} --arch {}", verb, shell_word(point.model), shell_word(point.arch));
  if (point.prompt > 0) command += fmt::format(" --prompt {} --new {}", point.prompt, point.new_tokens);
  if (goal.chips > 0) command += fmt::format(" --chips {}", goal.chips);
  if (goal.global_batch > 0) command += fmt::format(" --global-batch {}", goal.global_batch);
  if (goal.max_seconds > 0) command += fmt::format(" --max-seconds {}", goal.max_seconds);
  for (const auto& [input, shape] : point.shapes)
    command += " --shape " + shell_word(fmt::format("{}={}", input, shape));
  for (const std::string& package : point.op_packages) command += " --op-package " + shell_word(package);
  return point.settings.empty() ? command : command + " " + traces::flags_text(point.settings);
}

traces::Outcome run_point(const Point& point) {
  try {
    if (point.search.chips > 0) return run_at_best_plan(point);
    if (point.prompt > 0)
      return traces::outcome_of(generate({job_spec(point), point.prompt, point.new_tokens}));
    return traces::outcome_of(run_job(load_job(job_spec(point))).report);
  } catch (const FitError& error) {
    return {traces::PointStatus::DoesNotFit, error.what()};
  } catch (const std::bad_alloc&) {
    return {traces::PointStatus::Failed, "the host is out of memory"};
  } catch (const std::exception& error) {
    return {traces::PointStatus::Failed, error.what()};
  }
}

}  // namespace tilesim::sim
