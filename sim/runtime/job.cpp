#include "sim/runtime/job.hpp"

#include "frontends/formats/load.hpp"
#include "frontends/npy.hpp"
#include "frontends/plan_keys.hpp"
#include "kernels/package/package.hpp"
#include "sim/findings/unused.hpp"
#include "sim/runtime/evaluate.hpp"
#include "sim/runtime/rows.hpp"
#include "sim/runtime/saved_weights.hpp"

namespace tilesim::sim {
namespace {

NamedTensors read_tensors(const std::map<std::string, std::string>& files) {
  NamedTensors tensors;
  for (const auto& [name, path] : files) tensors[name] = frontends::read_npy(path);
  return tensors;
}

void add_package(const kernels::OpPackage& package, compiler::Model& model) {
  model.package_rules.insert(model.package_rules.end(), package.rules.begin(), package.rules.end());
  for (const std::string& warning : package.warnings)
    model.notes.push_back(fmt::format("warning for the op package {}: {}", package.name, warning));
}

}  // namespace

Job load_job(const JobSpec& spec) {
  Job job{.target = load_target(spec.arch, spec.settings),
          .model = compiler::Model(),  // Not left out: see "A fault of GCC 12" in docs/extending.md.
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
  frontends::LoadOptions options{.target = &job.target,
                                 .evaluate = evaluate_constant,
                                 .settings = spec.settings,
                                 .shapes = spec.shapes,
                                 .constants = read_tensors(spec.constant_files),
                                 .fetches = spec.request.fetches,
                                 .loss = spec.request.loss,
                                 .list_unsupported = spec.list_unsupported,
                                 .batch = spec.batch,
                                 .open_batch = spec.open_batch,
                                 .inference = spec.inference,
                                 .values = job.session.values,
                                 .stepwise_prompt = spec.stepwise_prompt};
  const graph::PlanOptions plan = frontends::read_plan(spec.settings, nullptr);
  for (const auto& [name, batch] : spec.data_shapes) {
    const Dims shape = shape_of_micro_batches(batch, plan.micro_batches);
    options.feed_shapes[name] = plan.replicas > 1 ? shape.inserted(0, plan.replicas) : shape;
  }
  for (const auto& [name, tensor] : job.feeds) {
    if (options.constants.contains(name)) refuse("'{}' is given by both --feed and --const", name);
    options.feed_shapes[name] = tensor.shape;
  }
  std::vector<const kernels::OpPackage*> packages;
  for (const std::string& path : spec.op_packages) {
    const kernels::OpPackage& package = kernels::load_op_package(path);
    if (std::ranges::count(packages, &package) == 0) packages.push_back(&package);
  }
  job.model = frontends::load_model(spec.model, options);
  for (const kernels::OpPackage* package : packages) add_package(*package, job.model);
  if (spec.inference) job.model.training.reset();
  if (!spec.weights_folder.empty()) {
    at_place("--weights", [&] { start_from(read_saved_weights(spec.weights_folder), job.model); });
  }
  return job;
}

traces::Report finished_report(const Session& session, const Job& job) {
  traces::Report report = session.report();
  report.settings = job.settings;
  for (std::string& note : notes_on_idle_keys(job.settings, report)) report.notes.push_back(std::move(note));
  if (!report.timeline_is_whole) {
    report.notes.push_back(fmt::format("trace.json holds only the first {} events", report.timeline.size()));
  }
  return report;
}

JobResult run_job(Job job) {
  if (job.model.plan.replicas == 1 && job.model.plan.micro_batches == 1 && !job.model.training &&
      job.request.loss.empty()) {
    job.request.measure = [&job](graph::Graph graph, const std::vector<graph::TensorId>& tensors) {
      return measure_ranges(std::move(graph), tensors, job.feeds, job.session.seed);
    };
  }
  Session session(std::move(job.model), job.target, job.request, job.session);
  StepResult tensors = session.step(job.feeds);
  return {finished_report(session, job), std::move(tensors)};
}

}  // namespace tilesim::sim
