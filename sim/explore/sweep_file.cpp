#include <algorithm>
#include <filesystem>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "sim/config/architecture.hpp"
#include "sim/explore/sweep.hpp"

namespace tilesim::sim {
namespace {

constexpr std::size_t kMostSweptModels = 256;
constexpr std::size_t kMostVariedKeys = 64;

/// A preset or a bundled model keeps its name, so that a point's command holds no path of the installation.
std::string resolve(const Shelf& shelf, const Field& name, const std::string& sweep_path) {
  const std::string& word = name.word();
  const std::string path = at_place(name.where(), [&] { return locate(shelf, word, sweep_path); });
  const std::filesystem::path beside = std::filesystem::path(sweep_path).parent_path() / word;
  if (beside != path) return file_stem(path);
  return path.starts_with('-') ? "./" + path : path;
}

void check_setting_key(const Field& entry, const std::string& key) {
  at_place(entry.place, [&] { check_sections({{key, ""}}); });
}

void add_settings(const Field& map, const std::string& prefix, Settings& settings) {
  for (const Field& entry : map.entries()) {
    if (entry.is_map()) {
      add_settings(entry, prefix + entry.key + ".", settings);
    } else {
      check_setting_key(entry, prefix + entry.key);
      settings[prefix + entry.key] = setting_text(entry);
    }
  }
}

PlanGoal read_plan_goal(const Field& map) {
  map.allow_keys({"chips", "global_batch", "max_seconds"});
  const auto count = [](const Field& field, Index most) {
    if (field.integer() < 1 || field.integer() > most)
      field.reject(fmt::format("must lie between 1 and {}", most));
    return field.integer();
  };
  PlanGoal goal{static_cast<int>(count(map.at("chips"), graph::kMostPlannedChips))};
  if (const Field* batch = map.find("global_batch")) goal.global_batch = count(*batch, kLargestGlobalBatch);
  if (const Field* seconds = map.find("max_seconds")) {
    goal.max_seconds = seconds->number();
    if (!(goal.max_seconds > 0)) seconds->reject("must be above 0");
  }
  return goal;
}

Index count_at(const Field& document, const char* key, Index least) {
  const Field* field = document.find(key);
  if (field == nullptr) return 0;
  if (field->integer() < least) field->reject(fmt::format("must be at least {}", least));
  return field->integer();
}

/// The keys that the file gives for all models, and an entry of `models` for one.
Point with_own_keys(Point point, const Field& map, const std::string& path) {
  if (const Field* arch = map.find("arch")) point.arch = resolve(kPresets, *arch, path);
  if (const Field* set = map.find("set")) add_settings(*set, "", point.settings);
  if (const Field* goal = map.find("best_plan")) point.search = read_plan_goal(*goal);
  if (const Field* shapes = map.find("shapes")) {
    for (const Field& shape : shapes->entries()) {
      const std::string& text = point.shapes[shape.key] = join(shape.words(), "x");
      at_place(shape.where(), [&] { parse_shape(text); });
    }
  }
  if (const Field* packages = map.find("op_packages")) {
    for (const std::string& name : packages->words())
      point.op_packages.push_back(std::filesystem::path(path).parent_path() / name);
  }
  if (const Field* generate = map.find("generate")) {
    generate->allow_keys({"prompt", "new"});
    point.prompt = count_at(*generate, "prompt", 1);
    point.new_tokens = count_at(*generate, "new", 1);
    if (point.prompt == 0 || point.new_tokens == 0) generate->reject("needs 'prompt' and 'new'");
  }
  return point;
}

SweptModel read_swept_model(const Field& entry, Point base, const std::string& path) {
  const Field* name = nullptr;
  const Field* model = &entry;
  if (entry.is_map()) {
    entry.allow_keys({"model", "name", "arch", "set", "shapes", "op_packages", "best_plan", "generate"});
    name = entry.find("name");
    model = name != nullptr && entry.find("model") == nullptr ? name : &entry.at("model");
    base = with_own_keys(std::move(base), entry, path);
  }
  base.model = resolve(kBundledModels, *model, path);
  return {(name != nullptr ? name : model)->word(), std::move(base)};
}

std::vector<SweptModel> read_swept_models(const Field& document, const std::string& path) {
  const Field* one = document.find("model");
  const Field* several = document.find("models");
  if ((one == nullptr) == (several == nullptr)) document.reject("a sweep has either 'model' or 'models'");
  const Point base = with_own_keys({.arch = kDefaultPreset}, document, path);
  if (several != nullptr && several->items.size() > kMostSweptModels)
    several->reject(fmt::format("a sweep has at most {} models", kMostSweptModels));
  std::vector<SweptModel> models;
  for (const Field& entry : one != nullptr ? std::vector{*one} : several->list()) {
    SweptModel model = read_swept_model(entry, base, path);
    const std::string name = model.name;
    for (int copy = 2; std::ranges::count(models, model.name, &SweptModel::name) > 0; ++copy)
      model.name = fmt::format("{} ({})", name, copy);
    models.push_back(std::move(model));
  }
  if (models.empty()) several->reject("the list is empty");
  return models;
}

Axis read_axis(const Field& entry, const Sweep& sweep) {
  if (entry.key != "arch") {
    check_setting_key(entry, entry.key);
    return {entry.key, read_axis_values(entry, sweep.models.front().base.arch)};
  }
  Axis axis{entry.key};
  for (const Field& name : entry.list()) axis.values.push_back(resolve(kPresets, name, sweep.path));
  if (axis.values.empty()) entry.reject("the list of values is empty");
  return axis;
}

traces::Figure figure_named(const std::string& name, const std::string& place = {}) {
  std::vector<std::string> names;
  for (const traces::Figure& figure : traces::sweep_figures()) names.push_back(figure.name);
  return traces::sweep_figures()[at_place(place, [&] { return choose("figure", name, names); })];
}

traces::Constraint read_constraint(const Field& entry) {
  entry.allow_keys({"min", "max"});
  traces::Constraint constraint{figure_named(entry.key, entry.place)};
  const auto bound = [&](const char* key) -> std::optional<double> {
    const Field* field = entry.find(key);
    if (field == nullptr) return std::nullopt;
    const std::string& written = field->word();
    const Unit unit = constraint.figure.name.ends_with("_bytes") ? Unit::Size : Unit::None;
    return at_place(field->where(), [&] { return parse_quantity(written, unit); });
  };
  constraint.least = bound("min");
  constraint.most = bound("max");
  if (!constraint.least && !constraint.most) entry.reject("needs 'min' or 'max'");
  if (constraint.most && constraint.least > constraint.most) entry.reject("'min' is above 'max'");
  return constraint;
}

traces::Goals read_goals(const Field& document, const std::vector<SweptModel>& models) {
  traces::Goals goals;
  for (const Field& entry : document.entries()) {
    if (entry.key == "constraints") {
      for (const Field& constraint : entry.entries())
        goals.constraints.push_back(read_constraint(constraint));
    } else if (entry.key == "maximize" || entry.key == "minimize") {
      for (const std::string& name : entry.words())
        goals.objectives.push_back({figure_named(name, entry.where()), entry.key == "maximize"});
    }
  }
  const bool generates =
      std::ranges::all_of(models, [](const SweptModel& model) { return model.base.prompt > 0; });
  if (goals.objectives.empty()) {
    goals.objectives = {{figure_named(generates ? "tokens_per_second" : "samples_per_second"), true},
                        {figure_named("area_mm2"), false}};
  }
  const auto check = [&](const traces::Figure& figure) {
    if (!generates && !figure.is_known_for({.chips = 1, .tokens = 1}))
      document.reject(fmt::format("the figure {} needs 'generate: {{prompt: N, new: N}}'", figure.name));
  };
  for (const traces::Objective& objective : goals.objectives) check(objective.figure);
  for (const traces::Constraint& constraint : goals.constraints) check(constraint.figure);
  return goals;
}

}  // namespace

Sweep read_sweep(const std::string& name_or_path, const std::string& arch, const Settings& settings,
                 const std::vector<std::string>& op_packages) {
  const std::string path = locate(kBundledSweeps, name_or_path);
  const Field document = read_document(path);
  check_format(document);
  document.allow_keys({"format", "name", "description", "model", "models", "arch", "set", "shapes",
                       "op_packages", "best_plan", "generate", "vary", "sample", "seed", "constraints",
                       "maximize", "minimize"});
  const Field* name = document.find("name");
  Sweep sweep{.path = path,
              .name = name != nullptr ? name->word() : file_stem(path),
              .models = read_swept_models(document, path),
              .sample = count_at(document, "sample", 1),
              .seed = static_cast<std::uint64_t>(count_at(document, "seed", 0))};
  sweep.goals = read_goals(document, sweep.models);
  check_sections(settings);
  for (SweptModel& model : sweep.models) {
    if (!arch.empty()) model.base.arch = arch;
    for (const auto& [key, value] : settings) model.base.settings[key] = value;
    model.base.op_packages.insert(model.base.op_packages.end(), op_packages.begin(), op_packages.end());
  }
  if (document.at("vary").items.size() > kMostVariedKeys)
    document.at("vary").reject(fmt::format("a sweep varies at most {} keys", kMostVariedKeys));
  for (const Field& entry : document.at("vary").entries()) {
    if (settings.contains(entry.key) || (entry.key == "arch" && !arch.empty()))
      entry.reject("is varied, so the command line cannot fix it");
    sweep.axes.push_back(read_axis(entry, sweep));
  }
  if (sweep.axes.empty()) document.at("vary").reject("names no key");
  return sweep;
}

}  // namespace tilesim::sim
