#include "base/suggest.hpp"
#include "base/words.hpp"
#include "base/yaml/files.hpp"
#include "frontends/formats/load.hpp"
#include "frontends/formats/supported_ops.hpp"
#include "frontends/plan_keys.hpp"
#include "graph/layer.hpp"
#include "kernels/package/package.hpp"
#include "sim/cli/shared_options.hpp"
#include "sim/explore/sweep.hpp"
#include "traces/terminal.hpp"

namespace tilesim::sim {
namespace {

using traces::text_table;
using traces::TextRow;

std::string shelf_listing(const Shelf& shelf) {
  std::vector<TextRow> rows;
  for (const std::string& name : shelf_names(shelf)) {
    const Field document = read_document(locate(shelf, name));
    const Field* description = document.find("description");
    rows.push_back({name, description != nullptr ? description->word() : ""});
  }
  return text_table(rows, "ll");
}

/// It is valid YAML, with the help in comments.
std::string key_listing(const KeyTable& table, const std::string& prefix) {
  std::string text;
  for (const Key& key : table.keys()) {
    text += fmt::format("{:<48} # {}\n", prefix + key.name + ": " + key.show(), key.help);
  }
  return text;
}

std::string op_listing() {
  constexpr std::size_t kNamesPerLine = 6;
  std::vector<TextRow> rows;
  std::vector<TextRow> bare_names;
  for (const graph::LayerKind* kind : graph::layer_kinds()) {
    if (kind->parameters.empty()) {
      if (bare_names.empty() || bare_names.back().size() == kNamesPerLine) bare_names.emplace_back();
      bare_names.back().push_back(kind->name);
      continue;
    }
    std::vector<std::string> parameters;
    for (const graph::Parameter& parameter : kind->parameters) {
      parameters.push_back(parameter.name + (parameter.fallback.empty() ? "" : "=" + parameter.fallback));
    }
    rows.push_back({kind->name, join(parameters)});
  }
  return text_table(rows, "ll") + "\nOps without arguments\n" +
         text_table(bare_names, std::string(kNamesPerLine, 'l'));
}

std::string op_description(const std::string& name) {
  const graph::LayerKind* kind = graph::find_layer_kind(name);
  if (kind == nullptr) refuse_unknown("op", name, frontends::layer_kind_names());
  std::vector<TextRow> rows;
  for (const graph::Parameter& parameter : kind->parameters) {
    rows.push_back(
        {parameter.name, parameter.fallback.empty() ? "(required)" : parameter.fallback, parameter.help});
  }
  return fmt::format("{}: {}\n{}{}", kind->name, kind->summary,
                     kind->aliases.empty() ? "" : "also called " + join(kind->aliases) + "\n",
                     text_table(rows, "lll"));
}

std::string catalogue() {
  graph::PlanOptions plan;
  compiler::Training training;
  return fmt::format(
      "Presets ('tilesim list --arch NAME' shows every key and value)\n{}\nModels\n{}\nSweeps\n{}\n"
      "Ops, with their arguments and defaults ('tilesim list --op NAME' explains one)\n{}\n"
      "Plan and training keys, with their defaults\n{}{}",
      shelf_listing(kPresets), shelf_listing(kBundledModels), shelf_listing(kBundledSweeps), op_listing(),
      key_listing(frontends::plan_keys(plan), "  plan."),
      key_listing(frontends::training_keys(training), "  training."));
}

std::string architecture_listing(const Arguments& arguments) {
  const Settings settings = arguments.bindings("set");
  for (const std::string& key : keys_of(settings)) {
    if (!key.starts_with("arch.")) refuse("--set {}: list takes only keys that start with 'arch.'", key);
  }
  tiles::Target target = load_target(arguments.text("arch", kDefaultPreset), settings);
  return "format: 1\n" + key_listing(architecture_keys(target), "");
}

int list_contents(const Arguments& arguments, const Console& console) {
  for (const std::string& path : arguments.all("op-package")) kernels::load_op_package(path);
  const bool wants_machine = arguments.has("arch") || arguments.has("set");
  if (wants_machine) console.show(architecture_listing(arguments));
  if (arguments.has("op")) console.show(op_description(arguments.text("op")));
  if (arguments.has("imports")) console.show(frontends::supported_ops_page());
  if (!wants_machine && !arguments.has("op") && !arguments.has("imports")) console.show(catalogue());
  return kExitDone;
}

const RegisterCommand kListCommand({
    .name = "list",
    .summary = "List presets, bundled models and ops; with --arch, every key and value.",
    .option_groups = {machine_options(),
                      {{"op", "NAME", "explain this op and its arguments"},
                       {"op-package", "LIBRARY", "also list this package's ops", true},
                       {"imports", "", "list the ONNX, TensorFlow and Keras ops that can be imported"}}},
    .run = list_contents,
});

}  // namespace
}  // namespace tilesim::sim
