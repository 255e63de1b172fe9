#include <filesystem>

#include "base/file.hpp"
#include "frontends/tensorflow/freeze.hpp"
#include "frontends/tensorflow/graph_def.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/runtime/evaluate.hpp"
#include "sim/runtime/saved_weights.hpp"
#include "traces/json.hpp"

namespace tilesim::sim {
namespace {

/// A file that the user names is replaced. In a folder, only an earlier export is.
void write_graph(const std::filesystem::path& path, bool named_by_user, std::string content) {
  traces::OutputFolder folder(std::filesystem::absolute(path).parent_path(), ".tilesim-export");
  if (named_by_user) return replace_file(path, content);
  folder.add(path.filename(), std::move(content));
  folder.commit();
}

int export_model(const Arguments& arguments, const Console& console) {
  const std::string& model = arguments.operands.at(0);
  if (!model.ends_with(".pb") && frontends::graph_def_format(model) == frontends::GraphDefFormat::Binary)
    refuse(
        "{}: export writes back a TensorFlow graph, so it takes a .pb, .pbtxt or event file, or a SavedModel",
        model);
  std::filesystem::path path = output_path(arguments);
  const bool names_file = path.extension() == ".pb";
  if (!names_file) path /= "frozen.pb";
  if (std::error_code missing; std::filesystem::equivalent(path, model, missing))
    refuse("--out: {} is the model itself", path.string());

  NamedTensors weights;
  if (arguments.has("weights"))
    weights = at_place("--weights", [&] { return read_saved_weights(arguments.text("weights")); });
  frontends::FrozenGraph frozen = frontends::freeze_graph_def(
      model, weights, arguments.all("fetch"), arguments.integer("seed", 0, 0), evaluate_constant);
  write_graph(path, names_file, std::move(frozen.graph_def));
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
