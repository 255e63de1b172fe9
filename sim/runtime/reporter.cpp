#include "sim/runtime/reporter.hpp"

#include "sim/findings/trust.hpp"
#include "sim/findings/unused.hpp"
#include "sim/runtime/pod_report.hpp"
#include "sim/runtime/static_report.hpp"
#include "traces/timeline.hpp"

namespace tilesim::sim {
namespace {

bool is_first_of_its_stage(const traces::Report& report, int chip) {
  return exchange::ChipOrder{report.stages, report.shards()}.copy_on(chip) == 0;
}

}  // namespace

Reporter::Reporter(const compiler::Executable& executable, const SessionOptions& options)
    : executable_(executable), report_(describe(executable, options.traced_tiles)) {
  describe_pod(executable, report_);
  report_.validation = describe_trust(executable, report_.chips);
  for (const auto& notes : {executable.target.notes, notes_on_idle_parts(executable, report_.chips)})
    report_.notes.insert(report_.notes.end(), notes.begin(), notes.end());
}

void Reporter::begin_run() {
  report_.timeline.clear();
  report_.timeline_is_whole = true;
  for (traces::StepReport& step : report_.steps) step.cycles = 0;
  for (traces::LayerReport& layer : report_.layers) {
    layer.cycles = {};
    layer.phases = {};
  }
}

void Reporter::end_run() { report_.collectives = describe_collectives(executable_, report_); }

void Reporter::record(const traces::Event& event) {
  constexpr std::size_t kMost = traces::Report::kMostEvents;
  if (report_.timeline_is_whole && report_.timeline.size() == kMost)
    report_.timeline_is_whole = traces::summarise_timeline(report_, kMost / 2);
  if (report_.timeline_is_whole) report_.timeline.push_back(event);
}

void Reporter::count(const traces::Event& event) {
  // Steps and layers are timed on the first replica.
  if (!is_first_of_its_stage(report_, event.chip)) return;
  traces::StepReport& step = report_.steps[event.step];
  step.cycles += event.cycles;
  if (event.layer < 0) return;
  report_.layers[event.layer].cycles[event.activity] += event.cycles;
  report_.layers[event.layer].phases[step.phase] += event.cycles;
}

}  // namespace tilesim::sim
