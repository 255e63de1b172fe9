#include "frontends/huggingface/step.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "frontends/huggingface/rope.hpp"
#include "frontends/yaml/scope.hpp"

namespace tilesim::frontends {
namespace {

constexpr Index kUsualContext = 2048;

Field model_settings(const Settings& settings) {
  Field all{Field::Kind::Map};
  for (const Field& value : settings_of(settings, "model")) all.put(Scope().evaluate(value));
  return all;
}

std::optional<Index> count_in(const Field& settings, const std::string& key) {
  const Field* value = settings.find(key);
  if (value == nullptr) return std::nullopt;
  if (value->integer() < 1) value->reject("must be at least 1");
  return value->integer();
}

/// Empty if nothing gives it.
Dims given_shape(const std::string& input, int rank, const LoadOptions& options, const PlanOptions& plan) {
  for (const std::string& name : keys_of(options.shapes)) {
    if (name != input) at_place("--shape", [&] { refuse_unknown("input", name, {input}); });
  }
  if (!options.shapes.contains(input) && !options.feed_shapes.contains(input)) return {};
  LoadOptions shapes{.shapes = options.shapes, .feed_shapes = options.feed_shapes};
  return at_place(fmt::format("the input '{}'", input),
                  [&] { return fix_input_shape(input, Dims::filled(rank, kOpenDimension), shapes, plan); });
}

}  // namespace

std::vector<Field> config_settings(const Settings& settings) {
  std::vector<Field> rest = model_settings(settings).items;
  std::erase_if(rest, [](const Field& value) {
    return value.key == "batch" || value.key == "tokens" || value.key == "context" || value.key == "train";
  });
  return rest;
}

std::vector<std::string> step_parameters(const Config& config) {
  if (config.has("patch_size")) return {"batch", "train"};
  return {"batch", "tokens", "context", "train"};
}

StepShape read_step_shape(const Config& config, const LoadOptions& options, const PlanOptions& plan) {
  const Field settings = model_settings(options.settings);
  std::vector<std::string> known = step_parameters(config);
  for (const std::string& key : config.keys()) known.push_back(key);
  for (const Field& value : settings.items) {
    if (std::ranges::count(known, value.key) == 0)
      at_place(value.place, [&] { refuse_unknown("parameter", value.key, known); });
  }
  const bool images = config.has("patch_size");
  const Dims fed = given_shape(images ? "pixel_values" : "input_ids", images ? 4 : 2, options, plan);
  StepShape step{
      .batch = count_in(settings, "batch").value_or(fed.empty() ? options.batch.value_or(1) : fed[0]),
      .stepwise_prompt = options.stepwise_prompt};
  const Field* train = settings.find("train");
  step.train = train != nullptr ? train->flag() : options.feed_shapes.contains("labels");
  step.training = !options.inference && (step.train || !options.loss.empty());
  if (images) return step;

  const Index positions =
      config.has("rope_theta") ? Rope(config, false).reach() : config.size("max_position_embeddings");
  step.has_cache = config.flag("causal") && !step.train && !step.training;
  std::optional<Index> tokens = count_in(settings, "tokens");
  if (!tokens && !fed.empty()) tokens = fed[1];
  step.context = count_in(settings, "context").value_or(tokens.value_or(std::min(kUsualContext, positions)));
  step.tokens = tokens.value_or(step.has_cache ? 1 : step.context);
  if (step.context > positions)
    refuse("a sequence of {} tokens is longer than the model's {} positions (max_position_embeddings)",
           step.context, positions);
  if (step.context < step.tokens)
    refuse("model.context includes this step's {} tokens, so it cannot be {}", step.tokens, step.context);
  if (step.context > step.tokens && !step.has_cache) {
    refuse("{} has no cache, and so cannot decode; model.context must equal model.tokens",
           config.flag("causal") ? "a model that trains" : "an encoder");
  }
  return step;
}

}  // namespace tilesim::frontends
