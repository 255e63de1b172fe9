#include "sim/cli/shared_options.hpp"
#include "traces/comparison.hpp"

namespace tilesim::sim {
namespace {

int compare_folders(const Arguments& arguments, const Console& console) {
  const traces::Comparison comparison = traces::compare_runs(arguments.operands[0], arguments.operands[1]);
  if (arguments.has("json")) {
    console.out(traces::comparison_json(comparison));
  } else {
    console.show(traces::comparison_text(comparison, arguments.has("all-layers")));
  }
  return kExitDone;
}

const RegisterCommand kCompareCommand({
    .name = "compare",
    .operands = "A B",
    .summary = "Show two output folders side by side.",
    .option_groups = {json_options(),
                      {{"all-layers", "", "list every layer, not only those that differ most"}}},
    .run = compare_folders,
});

}  // namespace
}  // namespace tilesim::sim
