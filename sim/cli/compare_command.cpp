#include <filesystem>

#include "sim/cli/shared_options.hpp"
#include "sim/runtime/compare_values.hpp"
#include "traces/html/page.hpp"

namespace tilesim::sim {
namespace {

void check_no_run_in(const std::string& out, const std::vector<std::string>& runs) {
  for (const std::string& run : runs) {
    std::error_code missing;
    if (std::filesystem::equivalent(traces::report_path(run), out + "/report.json", missing))
      refuse("--out {} holds one of the two runs, which the comparison would replace; choose another folder",
             out);
  }
}

int compare_folders(const Arguments& arguments, const Console& console) {
  const std::vector<std::string>& runs = arguments.operands;
  const traces::Comparison comparison = compare_with_values(runs[0], runs[1]);
  const std::string json = traces::comparison_json(comparison);
  const std::string out = output_path(arguments, "tilesim-compare");
  if (writes_files(arguments, console)) check_no_run_in(out, runs);
  traces::OutputFolder folder = open_folder(out, arguments, console);
  folder.add("comparison.json", json);
  folder.add("report.html",
             traces::html_page(fmt::format("{} and {}", runs[0], runs[1]), "compare.js", json));
  folder.commit();
  print_result(json, traces::comparison_text(comparison, arguments.has("all-layers")),
               "report.html is in " + out, arguments, console);
  return kExitDone;
}

const RegisterCommand kCompareCommand({
    .name = "compare",
    .operands = "A B",
    .summary = "Show two output folders side by side.",
    .option_groups = {json_options(),
                      {{"out", "DIR", "where report.html goes; default tilesim-compare"},
                       {"all-layers", "", "list every layer, not only those that differ most"}}},
    .run = compare_folders,
});

}  // namespace
}  // namespace tilesim::sim
