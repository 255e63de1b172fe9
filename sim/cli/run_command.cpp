#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "sim/cli/progress.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/explore/replan.hpp"
#include "sim/planning/trials.hpp"

namespace tilesim::sim {
namespace {

/// "0,5,10-12".
std::vector<int> parse_tile_list(const std::string& text) {
  constexpr Index kMostTracedTiles = 64;
  std::set<int> tiles;
  for (const std::string& part : split(text, ',')) {
    const std::vector<std::string> ends = split(part, '-');
    const Index first = parse_integer(ends.front());
    const Index last = parse_integer(ends.back());
    if (ends.size() > 2 || first > last || !std::in_range<int>(last))
      refuse("'{}' is not a range of tiles", part);
    for (Index tile = first; tile <= last; ++tile) {
      tiles.insert(static_cast<int>(tile));
      if (std::ssize(tiles) > kMostTracedTiles) refuse("at most {} tiles can be traced", kMostTracedTiles);
    }
  }
  return {tiles.begin(), tiles.end()};
}

/// SystemC starts its file with the time of day, which would make every run's differ.
std::string undated_vcd(const std::string& path) {
  std::string vcd = read_file(path, 8 * kGiB);
  vcd.erase(0, vcd.find("$version"));
  return vcd;
}

int run_model(const Arguments& arguments, const Console& console) {
  JobSpec spec = read_job_spec(arguments);
  spec.session.values = arguments.has("values");
  if (arguments.has("trace-tiles")) {
    spec.session.traced_tiles =
        at_place("--trace-tiles", [&] { return parse_tile_list(arguments.text("trace-tiles")); });
  }
  ProgressBar bar(console);
  spec.request.progress = bar.over_attempts();
  const std::string largest_key = arguments.text("largest");
  std::optional<Largest> largest;
  if (arguments.has("largest")) {
    largest = at_place("--largest " + largest_key, [&] { return find_largest(spec, largest_key); });
    spec.settings[largest_key] = std::to_string(largest->value);
  }
  Job job = load_job(spec);

  traces::OutputFolder folder = open_folder(output_path(arguments), arguments, console);
  const std::string vcd_path = arguments.has("vcd") ? folder.scratch_path("waves") : "";
  job.session.vcd_path = vcd_path;
  JobResult result = run_job(std::move(job));
  traces::Report& report = result.report;
  if (largest) report.notes.push_back(largest->note);
  if (report.memory.fits) {
    report.findings.largest_key = largest_key;
  } else {
    bar.clear();
    if (console.is_terminal) console.tell("the model does not fit; looking for flags with which it does");
    report.findings.remedies = find_remedies(spec, report);
    report.findings.remedies_were_sought = true;
  }
  if (arguments.has("advise")) measure_gains(spec, report);
  bar.clear();
  if (!vcd_path.empty()) folder.add("trace.vcd", undated_vcd(vcd_path + ".vcd"));
  return deliver(std::move(result), folder, arguments, console);
}

const RegisterCommand kRunCommand({
    .name = "run",
    .operands = "MODEL",
    .summary = "Simulate one step: forward, or with a loss also backward and update.",
    .option_groups = {machine_options(),
                      folder_options(),
                      json_options(),
                      model_options(),
                      {{"values", "", "execute the codelets; implied by --feed, --fetch and --grad"}},
                      tensor_options(),
                      {{"grad", "NAME", "write the loss's gradient for this input or weight", true},
                       {"largest", "KEY",
                        "run the largest whole value of this key that fits, such as model.batch"},
                       {"advise", "", "run each flag that the summary suggests, and give its gain"},
                       {"vcd", "", "also write trace.vcd"},
                       {"trace-tiles", "0,5,10-12", "give these tiles their own tracks in trace.json"}}},
    .run = run_model,
});

}  // namespace
}  // namespace tilesim::sim
