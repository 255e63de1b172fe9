#include <filesystem>

#include "base/file.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/frontends/tensorflow/freeze.hpp"
#include "sim/train/saved_weights.hpp"
#include "traces/json.hpp"

namespace tilesim::sim {
namespace {

/// Written beside its place and then moved, so that a failure leaves an earlier file whole.
void replace_file(const std::filesystem::path& path, const std::string& content) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), error);
  if (error) refuse("--out: cannot make the folder of {}: {}", path.string(), error.message());
  const std::string partial = path.string() + ".partial";
  write_file(partial, content);
  std::filesystem::rename(partial, path);
}

int export_model(const Arguments& arguments, const Console& console) {
  const std::string& model = arguments.operands.at(0);
  if (!model.ends_with(".pb") && !model.ends_with(".pbtxt") &&
      model.find("events.out.tfevents") == std::string::npos)
    refuse("{}: export writes back a TensorFlow graph, so it takes a .pb, .pbtxt or event file", model);
  std::filesystem::path path = output_path(arguments);
  if (path.extension() != ".pb") path /= "frozen.pb";
  if (std::error_code missing; std::filesystem::equivalent(path, model, missing))
    refuse("--out: {} is the model itself", path.string());

  NamedTensors weights;
  if (arguments.has("weights"))
    weights = at_place("--weights", [&] { return read_saved_weights(arguments.text("weights")); });
  const FrozenGraph frozen =
      freeze_graph_def(model, weights, arguments.all("fetch"), arguments.integer("seed", 0, 0));
  replace_file(path, frozen.graph_def);
  for (const std::string& note : frozen.notes) console.tell("note: " + note);
  if (arguments.has("json")) {
    console.out(
        fmt::format("{{\n  \"format\": 1,\n  \"graph_def\": {}\n}}\n", traces::json_string(path.string())));
  } else {
    console.show(fmt::format("The frozen graph is {}\n", path.string()));
  }
  return kExitDone;
}

const RegisterCommand kExportCommand({
    .name = "export",
    .operands = "MODEL",
    .summary = "Write a TensorFlow graph back, with --weights frozen in.",
    .option_groups = {{{"weights", "DIR", "the weights that train saved; default: the initial ones"},
                       {"fetch", "NAME", "keep only what this tensor needs; default: all outputs", true},
                       {"out", "DIR|FILE.pb", "where the graph goes; default tilesim-out/frozen.pb"},
                       {"seed", "N", "for initial weights that are drawn; default 0"}},
                      json_options()},
    .run = export_model,
});

}  // namespace
}  // namespace tilesim::sim
