#include "sim/runtime/job.hpp"

#include <algorithm>

#include "sim/frontends/load.hpp"
#include "sim/frontends/npy.hpp"

namespace tilesim::sim {
namespace {

NamedTensors read_tensors(const std::map<std::string, std::string>& files) {
  NamedTensors tensors;
  for (const auto& [name, path] : files) tensors[name] = read_npy(path);
  return tensors;
}

}  // namespace

Job load_job(const JobSpec& spec) {
  Job job{.target = load_target(spec.arch, spec.settings),
          .settings = spec.settings,
          .request = spec.request,
          .session = spec.session,
          .feeds = read_tensors(spec.feed_files)};
  job.session.values |= !job.feeds.empty() || !job.request.fetches.empty() || !job.request.gradients.empty();
  for (const int tile : job.session.traced_tiles) {
    if (tile >= job.target.tiles.count) {
      refuse("cannot trace tile {}: the tiles are 0 to {}", tile, job.target.tiles.count - 1);
    }
  }
  LoadOptions options{.target = &job.target,
                      .settings = spec.settings,
                      .shapes = spec.shapes,
                      .constants = read_tensors(spec.constant_files),
                      .fetches = spec.request.fetches,
                      .loss = spec.request.loss,
                      .list_unsupported = spec.list_unsupported};
  for (const auto& [name, tensor] : job.feeds) {
    if (options.constants.contains(name)) refuse("'{}' is given by both --feed and --const", name);
    options.feed_shapes[name] = tensor.shape;
  }
  job.model = load_model(spec.model, options);
  return job;
}

JobResult run_job(Job job) {
  const std::string name = job.model.name;
  const std::vector<std::string> model_notes = job.model.notes;
  Session session(std::move(job.model), job.target, job.request, job.session);
  JobResult result{.tensors = session.step(job.feeds)};
  traces::Report& report = result.report = session.report();
  report.model = name;
  report.arch = job.target.name;
  report.settings = job.settings;
  for (const std::string& note : model_notes) {
    if (std::ranges::find(report.notes, note) == report.notes.end()) report.notes.push_back(note);
  }
  if (!report.timeline_is_whole) {
    report.notes.push_back(fmt::format("trace.json holds only the first {} events", report.timeline.size()));
  }
  return result;
}

}  // namespace tilesim::sim
