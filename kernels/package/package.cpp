#include "kernels/package/package.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <list>

#include "graph/layer.hpp"
#include "kernels/package/package_op.hpp"
#include "kernels/package/terms.hpp"

namespace tilesim::kernels {
namespace {

struct LoadedPackage {
  PackageDefinition definition;
  std::list<Rule> rules;
  OpPackage summary;
};

const package::Description& read_entry(void* library) {
  const auto entry_point = reinterpret_cast<void (*)(package::Entry*)>(dlsym(library, "tilesim_op_package"));
  if (entry_point == nullptr) refuse("it has no DEF_OP_PACKAGE(\"Name\"), so it is no package for tilesim");
  package::Entry entry{};
  entry_point(&entry);
  if (entry.version != package::kInterfaceVersion) {
    refuse("it was built for version {} of the interface, and this tilesim has version {}; rebuild it",
           entry.version, package::kInterfaceVersion);
  }
  if (entry.bytes != package::kInterfaceBytes)
    refuse(
        "it was built with another C++ standard library, or other options for it, than tilesim; rebuild it");
  return *entry.description;
}

void register_layer(const OpDefinition& op) {
  const int inputs = static_cast<int>(op.input_count());
  LayerKind kind{op.name, {}, "An op of the package " + op.package->name, inputs, inputs};
  for (const auto& [key, fallback] : op.description->parameters)
    kind.parameters.push_back({key, fmt::format("{}", fallback), "a number"});
  kind.build = [&op](const LayerCall& layer) {
    package::Parameters parameters;
    for (const auto& parameter : op.description->parameters)
      parameters[parameter.first] = layer.number(parameter.first);
    return add_package_op(op, layer.inputs, parameters);
  };
  RegisterLayer(std::move(kind));
}

void define_package(const package::Description& description, LoadedPackage& loaded) {
  PackageDefinition& definition = loaded.definition;
  loaded.summary.name = definition.name = description.name;
  for (const auto& op : description.ops) {
    definition.ops[op.first] = at_place(fmt::format("the op '{}'", op.first),
                                        [&] { return define_op(definition, op.first, op.second); });
  }
  for (const auto& op : definition.ops)
    at_place(fmt::format("the gradient of '{}'", op.first), [&] { check_gradient(op.second); });
  for (const package::RuleDescription& described : description.rules) {
    const std::optional<Rule> rule = at_place("the rule at " + to_string(described.source), [&] {
      return make_rule(definition, described, loaded.summary.warnings);
    });
    if (rule) loaded.summary.rules.push_back(&loaded.rules.emplace_back(*rule));
  }
}

}  // namespace

const OpPackage& load_op_package(const std::string& path) {
  // Never unloaded: graphs and layer kinds hold the library's functions.
  static std::map<void*, std::unique_ptr<LoadedPackage>> packages;
  return at_place(fmt::format("the op package '{}'", path), [&]() -> const OpPackage& {
    // A bare file name would be looked for among the system's libraries.
    void* library = dlopen((std::filesystem::path(".") / path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) refuse("it does not load: {}", dlerror());
    if (packages.contains(library)) return packages.at(library)->summary;
    const package::Description& description = read_entry(library);
    for (const auto& other : packages) {
      if (other.second->summary.name == description.name)
        refuse("another package is called '{}' too", description.name);
    }
    auto loaded = std::make_unique<LoadedPackage>();
    define_package(description, *loaded);
    const LoadedPackage& kept = *(packages[library] = std::move(loaded));
    for (const auto& op : kept.definition.ops) register_layer(op.second);
    return kept.summary;
  });
}

bool is_layout_op(std::string_view name) {
  constexpr std::array<std::string_view, 8> kLayoutOps{"ForceFormat_Flat",
                                                       "ForceFormat_Crouton",
                                                       "flat_to_vtcm",
                                                       "flat_from_vtcm",
                                                       "crouton_to_vtcm",
                                                       "crouton_from_vtcm",
                                                       "ConvLayer.opt.activations_to_vtcm",
                                                       "ConvLayer.opt.activations_from_vtcm"};
  return std::ranges::count(kLayoutOps, name.substr(name.rfind(':') + 1)) > 0;
}

std::string layout_op_advice(const std::string& op) {
  const char* clause = op.ends_with("_Flat")      ? "Flat"
                       : op.ends_with("_Crouton") ? "Crouton"
                       : op.ends_with("to_vtcm")  ? "Tcm"
                                                  : "MainMemory";
  return fmt::format(
      "the rule names {}, which only the layout-and-placement pass inserts; take it out, and write {}(...) "
      "in the "
      "DEF_TENSOR_PROPERTIES of the op that needs it",
      op, clause);
}

std::string def_opt_advice() {
  return "DEF_OPT is for built-in rules; write DEF_PACKAGE_OPTIMIZATION, so that the rewrite's origin is "
         "known";
}

}  // namespace tilesim::kernels
