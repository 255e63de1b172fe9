#include "sim/planning/trials.hpp"

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "compiler/executable.hpp"
#include "traces/figures.hpp"

namespace tilesim::sim {
namespace {

Trial trial_of(const traces::Report& report, Index steps_lowered) {
  constexpr Index kWorkPerStep = 1000;
  const traces::MemoryReport& memory = report.memory;
  const double on_tiles = traces::ratio(memory.peak_tile_bytes, memory.tile_capacity_bytes);
  const double in_main = traces::ratio(memory.peak_main_bytes, memory.main_capacity_bytes);
  const bool counts_tiles = on_tiles > 1 || memory.main_use.weights == 0;
  Trial trial{traces::outcome_of(report), counts_tiles ? std::max(on_tiles, in_main) : in_main,
              steps_lowered * (report.tiles_per_chip + kWorkPerStep) + 2 * report.simulated_events,
              counts_tiles};
  if (memory.fits) return trial;
  trial.outcome.message =
      on_tiles > 1 ? fmt::format("the fullest tile needs {} of {}", format_bytes(memory.peak_tile_bytes),
                                 format_bytes(memory.tile_capacity_bytes))
                   : fmt::format("main memory needs {} of {}", format_bytes(memory.peak_main_bytes),
                                 format_bytes(memory.main_capacity_bytes));
  return trial;
}

Trial run_trial(const JobSpec& spec) {
  try {
    Job job = load_job(spec);
    compiler::Executable executable = compiler::compile(std::move(job.model), job.target, job.request, false);
    const Index steps_lowered = executable.steps_lowered;
    Session session(std::move(executable),
                    {.share_from = spec.session.share_from, .traced_pipeline_turns = 0});
    session.step();
    return trial_of(session.report(), steps_lowered);
  } catch (const FitError& error) {
    return {{traces::PointStatus::DoesNotFit, error.what()}};
  } catch (const InputError& error) {
    return {{traces::PointStatus::Failed, error.what()}};
  }
}

}  // namespace

std::vector<Trial> run_trials(const JobSpec& spec, const std::vector<Settings>& settings) {
  std::vector<Trial> trials(settings.size());
  parallel_for(std::ssize(settings), [&](Index number) {
    JobSpec own = spec;
    own.settings = settings[number];
    own.request.progress = nullptr;
    trials[number] = run_trial(own);
  });
  return trials;
}

void measure_gains(const JobSpec& spec, traces::Report& report) {
  std::vector<Settings> settings;
  for (const traces::Limit& limit : report.findings.limits) {
    if (!limit.flags.empty())
      settings.emplace_back(limit.flags).insert(spec.settings.begin(), spec.settings.end());
  }
  const std::vector<Trial> trials = run_trials(spec, settings);
  auto trial = trials.begin();
  for (traces::Limit& limit : report.findings.limits) {
    if (limit.flags.empty()) continue;
    limit.gain = trial->fits() ? trial->samples_per_second() / traces::samples_per_second(report) : 0;
    ++trial;
  }
}

}  // namespace tilesim::sim
