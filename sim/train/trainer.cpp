#include "sim/train/trainer.hpp"

#include <cmath>
#include <numeric>

#include "frontends/plan_keys.hpp"
#include "sim/train/accuracy.hpp"

namespace tilesim::sim {
namespace {

/// Keras's default.
constexpr Index kDefaultBatch = 32;

DataFiles read_data_files(const std::map<std::string, std::string>& paths) {
  DataFiles files;
  for (const auto& [name, path] : paths) files[name] = read_data_file(path);
  return files;
}

/// The data's rows fix the open dimensions of their inputs.
Job load_for(const DataFiles& files, JobSpec spec, const std::optional<Index>& batch) {
  spec.session.values = true;
  spec.batch = batch;
  spec.open_batch = batch.value_or(kDefaultBatch);
  for (const auto& [name, file] : files) {
    if (spec.feed_files.contains(name)) refuse("'{}' is given both data and a --feed", name);
    spec.data_shapes[name] = file.rows.shape.with(0, spec.open_batch);
  }
  Job job = load_job(spec);
  for (const auto& entry : files) {
    const graph::Tensor input = job.model.graph.find(entry.first);
    if (!batch || !input || input.rank() == 0 || input.shape()[0] == *batch) continue;
    refuse("--batch is {}, and the model fixes '{}' at {}", *batch, entry.first, to_string(input.shape()));
  }
  return job;
}

/// Returns the loss's name.
std::string set_up_training(Job& job, const TrainSpec& spec) {
  std::optional<compiler::Training>& training = job.model.training;
  if (!training && job.request.loss.empty()) refuse("the model has no `training`; name its loss with --loss");
  if (!training) training = compiler::Training{job.request.loss};
  frontends::training_keys(*training).read({spec.training});
  job.request.loss.clear();
  for (const std::string& input :
       inputs_behind(at_place("the loss", [&] { return job.model.graph.get(training->loss); }))) {
    if (!spec.data_files.contains(input) && !job.feeds.contains(input))
      refuse("the loss needs the input '{}'; give it --data or a --feed", input);
  }
  return training->loss;
}

std::optional<AccuracyTest> prepare_test(const TrainSpec& spec, const std::string& loss) {
  if (spec.test_files.empty()) return std::nullopt;
  DataFiles files = read_data_files(spec.test_files);
  JobSpec inference = spec.job;
  inference.request = {.fetches = {loss}, .progress = spec.job.request.progress};
  inference.inference = true;
  Job job = load_for(files, inference, spec.batch);
  return AccuracyTest(std::move(job), loss, std::move(files));
}

double mean_of(const memory::HostTensor& tensor) {
  const std::vector<double> values = tensor.doubles();
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

TrainResult run_steps(Job job, const Batches& batches, Index steps) {
  const std::string loss = job.model.training->loss;
  const auto is_weight = [&](const std::string& name) {
    return job.model.graph.get(name).info().role == graph::Role::Weight;
  };
  std::vector<std::string>& fetches = job.request.fetches;
  const bool loss_is_fetched = std::erase(fetches, loss) > 0;
  std::vector<std::string> fetched_weights;
  std::ranges::copy_if(fetches, std::back_inserter(fetched_weights), is_weight);
  std::erase_if(fetches, is_weight);
  fetches.push_back(loss);
  NamedTensors fed_inputs = job.feeds;
  std::erase_if(fed_inputs, [&](const auto& feed) { return is_weight(feed.first); });

  Session session(job.model, job.target, job.request, job.session);
  TrainResult result;
  StepResult& tensors = result.last_step.tensors;
  std::vector<double> losses;
  for (Index step = 0; step < steps; ++step) {
    const NamedTensors feeds = batches.feeds(step, step == 0 ? job.feeds : fed_inputs);
    tensors = at_place(fmt::format("step {}", step + 1), [&] { return session.step(feeds); });
    if (!session.report().memory.fits) return {{finished_report(session, job)}};
    losses.push_back(mean_of(tensors.values.at(loss)));
    if (!std::isfinite(losses.back())) {
      refuse(
          "training stopped at step {}: the loss '{}' is {}; check the data, or lower the learning rate or "
          "the loss scale",
          step + 1, loss, std::isnan(losses.back()) ? "NaN" : "infinite");
    }
    if (job.request.progress) {
      job.request.progress(fmt::format("step {}, loss {:.4f}", step + 1, losses.back()),
                           static_cast<double>(step + 1) / static_cast<double>(steps));
    }
  }
  result.last_step.report = finished_report(session, job);
  result.last_step.report.losses = std::move(losses);
  for (const std::string& name : session.weight_names()) result.weights[name] = session.read_weight(name);
  for (const std::string& name : fetched_weights) tensors.values[name] = session.read_weight(name);
  if (!loss_is_fetched) tensors.values.erase(loss);
  return result;
}

}  // namespace

TrainResult train(const TrainSpec& spec) {
  if (spec.data_files.empty()) refuse("train needs --data NAME=FILE for each input");
  DataFiles files = read_data_files(spec.data_files);
  Job job = load_for(files, spec.job, spec.batch);
  const Batches batches(std::move(files), job.model);
  const std::string loss = set_up_training(job, spec);
  std::optional<AccuracyTest> test = prepare_test(spec, loss);
  if (test) job.model.notes.insert(job.model.notes.end(), test->notes().begin(), test->notes().end());

  TrainResult result = run_steps(std::move(job), batches, spec.steps.value_or(batches.steps_per_pass()));
  traces::Report& report = result.last_step.report;
  if (test && report.memory.fits) report.accuracy = std::move(*test).run(result.weights);
  return result;
}

}  // namespace tilesim::sim
