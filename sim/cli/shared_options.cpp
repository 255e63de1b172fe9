#include "sim/cli/shared_options.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/npy.hpp"
#include "sim/api/commands.hpp"
#include "traces/writers.hpp"

namespace tilesim::sim {
namespace {

std::vector<std::string> without_repeats(const std::vector<std::string>& names) {
  std::vector<std::string> unique;
  for (const std::string& name : names) {
    if (std::ranges::find(unique, name) == unique.end()) unique.push_back(name);
  }
  return unique;
}

std::map<std::string, std::string> add_tensors(const NamedTensors& tensors, const std::string& prefix,
                                               traces::OutputFolder& folder) {
  std::map<std::string, std::string> files;
  for (const auto& [name, tensor] : tensors)
    files[name] = folder.add_named_after(prefix + name, ".npy", frontends::encode_npy(tensor));
  return files;
}

}  // namespace

Options machine_options() {
  return {{"arch", "NAME|FILE", fmt::format("a preset or an architecture file; default {}", kDefaultPreset)},
          {"set", "KEY=VALUE", "arch.KEY, model.PARAMETER, plan.KEY, training.KEY or layers.NAME.ARGUMENT",
           true}};
}

Options model_options() {
  return {{"shape", "NAME=8x224x224x3", "fix an input's open dimensions", true},
          {"const", "NAME=FILE.npy", "an input's or a weight's value, known when compiling", true},
          {"op-package", "LIBRARY", "load a shared library of ops and rewrite rules", true}};
}

Options tensor_options() {
  return {{"feed", "NAME=FILE.npy", "an input's or a weight's value", true},
          {"fetch", "NAME", "write this tensor", true},
          {"weights", "DIR", "start from the weights that `train` saved"},
          {"loss", "NAME", "the scalar to differentiate"},
          {"seed", "N", "for initial weights, inputs that are not fed, and dropout; default 0"}};
}

Options json_options() { return {{"json", "", "print JSON on standard output, and nothing else there"}}; }

Options folder_options() { return {{"out", "DIR", "where the files go; default tilesim-out"}}; }

std::string output_path(const Arguments& arguments, const std::string& fallback) {
  return arguments.text("out", fallback);
}

bool writes_files(const Arguments& arguments, const Console& console) {
  return console.result == nullptr || arguments.has("out");
}

traces::OutputFolder open_folder(const std::string& path, const Arguments& arguments,
                                 const Console& console) {
  if (console.result == nullptr) return traces::OutputFolder(path);
  return {writes_files(arguments, console) ? std::optional(path) : std::nullopt,
          [result = console.result](Files files) { result->files = std::move(files); }};
}

void print_result(const std::string& json, const std::string& text, const std::string& whereabouts,
                  const Arguments& arguments, const Console& console) {
  if (console.result != nullptr) {
    console.result->json = json;
    console.show(text);
  } else if (arguments.has("json")) {
    console.out(json);
  } else {
    console.show(whereabouts.empty() ? text : fmt::format("{}\n{}\n", text, whereabouts));
  }
}

JobSpec read_job_spec(const Arguments& arguments) {
  JobSpec spec{.model = arguments.operands.at(0),
               .arch = arguments.text("arch", kDefaultPreset),
               .settings = arguments.bindings("set"),
               .feed_files = arguments.bindings("feed"),
               .constant_files = arguments.bindings("const")};
  for (const auto& shape : arguments.bindings("shape")) {
    spec.shapes[shape.first] = at_place("--shape " + shape.first, [&] { return parse_shape(shape.second); });
  }
  spec.request.fetches = without_repeats(arguments.all("fetch"));
  spec.request.gradients = without_repeats(arguments.all("grad"));
  spec.weights_folder = arguments.text("weights");
  spec.op_packages = arguments.all("op-package");
  spec.request.loss = arguments.text("loss");
  spec.session.seed = arguments.integer("seed", 0, 0);
  return spec;
}

int deliver(JobResult result, traces::OutputFolder& folder, const Arguments& arguments,
            const Console& console) {
  traces::Report& report = result.report;
  report.values = add_tensors(result.tensors.values, "value-", folder);
  report.gradients = add_tensors(result.tensors.gradients, "gradient-", folder);
  traces::add_report_files(report, folder);
  folder.commit();

  for (const std::string& note : report.notes) console.tell("note: " + note);
  print_result(traces::report_json(report), traces::summary_text(report),
               "The report and the traces are in " + output_path(arguments), arguments, console);
  if (report.memory.fits) return kExitDone;
  console.tell(traces::overflow_text(report));
  return kExitDoesNotFit;
}

}  // namespace tilesim::sim
