#include "sim/cli/progress.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/runtime/saved_weights.hpp"
#include "sim/train/trainer.hpp"

namespace tilesim::sim {
namespace {

int train_model(const Arguments& arguments, const Console& console) {
  TrainSpec spec{read_job_spec(arguments), arguments.bindings("data"), arguments.bindings("test-data")};
  if (arguments.has("batch")) spec.batch = arguments.integer("batch", 0, 1);
  if (arguments.has("steps")) spec.steps = arguments.integer("steps", 0, 1);
  for (const auto& [option, key] :
       {std::pair("learning-rate", "learning_rate"), std::pair("optimizer", "optimizer")}) {
    if (!arguments.has(option)) continue;
    spec.training.push_back({.kind = Field::Kind::Text,
                             .key = key,
                             .text = arguments.text(option),
                             .place = fmt::format("--{}", option)});
  }

  traces::OutputFolder folder = open_folder(output_path(arguments), arguments, console);
  ProgressBar bar(console);
  spec.job.request.progress = [&bar](const std::string& task, double done) { bar.show(task, done); };
  TrainResult result = train(spec);
  bar.clear();
  if (result.last_step.report.memory.fits) save_weights(result.weights, folder);
  return deliver(std::move(result.last_step), folder, arguments, console);
}

const RegisterCommand kTrainCommand({
    .name = "train",
    .operands = "MODEL",
    .summary = "Run many steps on data, with values, and save the weights.",
    .option_groups = {{{"data", "NAME=FILE", "an input's rows: .npy or IDX, gzipped or not", true},
                       {"test-data", "NAME=FILE", "rows on which to measure the accuracy", true},
                       {"batch", "N", "rows for each micro-batch and replica; default: the model's, else 32"},
                       {"steps", "N", "default: one pass over the data"},
                       {"learning-rate", "X", "default: the model's, else 0.01"},
                       {"optimizer", "NAME", "sgd, momentum or adam; default: the model's, else sgd"}},
                      machine_options(),
                      folder_options(),
                      json_options(),
                      model_options(),
                      tensor_options()},
    .run = train_model,
});

}  // namespace
}  // namespace tilesim::sim
