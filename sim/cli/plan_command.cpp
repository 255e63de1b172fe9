#include <nlohmann/json.hpp>

#include "sim/cli/progress.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/explore/point.hpp"
#include "sim/planning/plan_search.hpp"
#include "traces/findings_writers.hpp"
#include "traces/html/page.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

std::string command_with(const Arguments& arguments, const Settings& settings) {
  std::string command = run_command({arguments.operands[0], arguments.text("arch", kDefaultPreset), settings,
                                     arguments.bindings("shape"), arguments.all("op-package")});
  for (const std::string& constant : arguments.all("const"))
    command += " --const " + traces::shell_word(constant);
  return command;
}

double rate_of(const FoundPlan& plan) {
  return static_cast<double>(plan.outcome.samples) / plan.outcome.seconds;
}

traces::Json plan_object(const Arguments& arguments, const FoundPlan& plan) {
  return {{"set", plan.settings},
          {"chips", plan.outcome.chips},
          {"seconds", plan.outcome.seconds},
          {"samples", plan.outcome.samples},
          {"samples_per_second", rate_of(plan)},
          {"limit", plan.outcome.limit},
          {"command", command_with(arguments, plan.settings)}};
}

std::string plans_json(const Arguments& arguments, const PlanGoal& goal, const PlanResults& results,
                       const std::optional<FoundPlan>& fewest) {
  traces::Json object{
      {"model", arguments.operands[0]},
      {"arch", arguments.text("arch", kDefaultPreset)},
      {"goal",
       {{"chips", goal.chips}, {"global_batch", goal.global_batch}, {"max_seconds", goal.max_seconds}}},
      {"best", nullptr},
      {"candidates", traces::Json::array()},
      {"others", traces::Json::array()},
      {"plans", results.plans},
      {"plans_run", results.plans_run}};
  for (const FoundPlan& plan : results.candidates)
    object["candidates"].push_back(plan_object(arguments, plan));
  if (!results.candidates.empty()) object["best"] = object["candidates"][0];
  for (const Rival& rival : results.rivals)
    object["others"].push_back({{"name", rival.name}, {"set", rival.settings}, {"verdict", rival.verdict}});
  if (fewest) object["fewest_chips"] = plan_object(arguments, *fewest);
  return traces::json_text(object);
}

std::string plans_text(const Arguments& arguments, const PlanResults& results) {
  std::string text =
      fmt::format("{} plans, of which {} were run\n", traces::grouped(results.plans), results.plans_run);
  for (int place = 0; const FoundPlan& plan : results.candidates) {
    text += fmt::format("\n  {}. {} samples/s on {} chips, at {} a step and {} of peak\n     {}\n", ++place,
                        traces::scaled(rate_of(plan)), plan.outcome.chips,
                        traces::scaled(plan.outcome.seconds, "s"),
                        traces::percent(plan.outcome.share_of_peak), command_with(arguments, plan.settings));
  }
  std::vector<traces::TextRow> rows;
  for (const Rival& rival : results.rivals) rows.push_back({rival.name, rival.verdict});
  return rows.empty() ? text : text + "\n" + traces::text_table(rows, "ll");
}

PlanGoal goal_of(const Arguments& arguments) {
  if (!arguments.has("chips")) refuse("plan needs --chips N, the most chips that it may use");
  const Index chips = arguments.integer("chips", 1, 1);
  if (chips > graph::kMostPlannedChips)
    refuse("--chips is {}, and the limit is {}", chips, graph::kMostPlannedChips);
  const PlanGoal goal{static_cast<int>(chips), arguments.integer("global-batch", 0, 1),
                      arguments.number("max-seconds", 0)};
  if (goal.global_batch > kLargestGlobalBatch)
    refuse("--global-batch is {}, and the limit is {}", goal.global_batch, kLargestGlobalBatch);
  if (arguments.has("max-seconds") && !(goal.max_seconds > 0)) refuse("--max-seconds: must be above 0");
  return goal;
}

int plan_model(const Arguments& arguments, const Console& console) {
  const PlanGoal goal = goal_of(arguments);
  JobSpec spec = read_job_spec(arguments);
  const std::string out = output_path(arguments, "tilesim-plan");
  traces::OutputFolder folder = open_folder(out, arguments, console);
  ProgressBar bar(console);
  spec.request.progress = bar.over_attempts();
  const PlanResults results = find_plans(spec, goal);
  const std::optional<FoundPlan> fewest =
      results.candidates.empty() ? find_fewest_chips(spec, goal) : std::nullopt;
  bar.clear();
  const std::string json = plans_json(arguments, goal, results, fewest);
  folder.add("plan.json", json);
  folder.add("report.html", traces::html_page("Plans for " + spec.model, "plan.js", json));
  folder.commit();
  print_result(json, plans_text(arguments, results), "report.html is in " + out, arguments, console);
  if (!results.candidates.empty()) return kExitDone;
  console.tell(fmt::format("no plan fits on {} chips{}; {}", goal.chips,
                           goal.max_seconds > 0 ? fmt::format(" within {} s a step", goal.max_seconds) : "",
                           fewest
                               ? fmt::format("the fewest that do are {} chips:\n  {}", fewest->outcome.chips,
                                             command_with(arguments, fewest->settings))
                               : "none was found on more chips either"));
  return kExitDoesNotFit;
}

const RegisterCommand kPlanCommand({
    .name = "plan",
    .operands = "MODEL",
    .summary = "Find the plan with the most samples a second on so many chips.",
    .option_groups = {{{"chips", "N", "the most chips to use"},
                       {"global-batch", "N", "fix batch x micro-batches x replicas"},
                       {"max-seconds", "X", "the longest that one step may take"},
                       {"out", "DIR", "where plan.json and report.html go; default tilesim-plan"}},
                      machine_options(),
                      json_options(),
                      model_options()},
    .run = plan_model,
});

}  // namespace
}  // namespace tilesim::sim
