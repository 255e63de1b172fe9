#include "frontends/huggingface/huggingface.hpp"

#include <filesystem>

#include "base/file.hpp"
#include "base/held_files.hpp"
#include "base/host_memory.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "frontends/huggingface/stored_types.hpp"
#include "frontends/huggingface/transformer.hpp"
#include "frontends/plan_keys.hpp"

namespace tilesim::frontends {
namespace {

namespace fs = std::filesystem;

constexpr Index kMostTransformerLayers = 1024;

/// Checkpoints leave the prefix out if they were saved from the base model, whatever their configuration
/// says.
std::string base_prefix(const Config& config, const Checkpoint* checkpoint) {
  std::string prefix = config.module("base") + ".";
  if (checkpoint == nullptr) return config.head().key == "Model" ? "" : prefix;
  const auto next = checkpoint->lower_bound(prefix);
  return next != checkpoint->end() && next->first.starts_with(prefix) ? prefix : "";
}

void check_room_for(const Checkpoint& checkpoint) {
  Bytes stored = 0;
  for (const auto& entry : checkpoint) stored += std::ssize(entry.second.bytes);
  // The host keeps one copy, and the simulated memory another.
  if (const Bytes available = usable_host_memory() / 2; stored > available) {
    refuse("the weights take {}, and the host can spare {}; run the model without values",
           format_bytes(stored), format_bytes(available));
  }
}

void note_missing_weights(const fs::path& folder, compiler::Model& model) {
  std::error_code unreadable;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, unreadable)) {
    const std::string name = file.path().filename();
    if (name.starts_with("pytorch_model") && name.ends_with(".bin")) {
      refuse(
          "{}: is a pickled checkpoint, which tilesim never opens. Save the model as safetensors, or run it "
          "without values",
          file.path().string());
    }
    if (name.starts_with("model-") && name.ends_with(".safetensors"))
      refuse("{}: is a shard, but model.safetensors.index.json is missing", file.path().string());
  }
  model.notes.emplace_back(
      "no safetensors lie beside the configuration, so weights that are not fed are random");
}

void add_transformer(Modules& modules, const StepShape& step, const LoadOptions& options,
                     compiler::Model& model) {
  const Index layers = modules.config().size("num_hidden_layers");
  if (layers > kMostTransformerLayers)
    modules.config().at("num_hidden_layers").reject(fmt::format("the limit is {}", kMostTransformerLayers));
  const Embedded embedded = add_embeddings(modules, step);
  Tensor x = embedded.x;
  for (Index layer = 0; layer < layers; ++layer) {
    modules.enter_layer(layer);
    x = add_feed_forward(modules, add_attention(modules, x, layer, step, model.plan, embedded.position),
                         layer);
  }
  modules.enter_layer(-1);
  model.outputs = add_head(modules, x, embedded.table, step, options.fetches);
}

}  // namespace

std::string find_huggingface_config(const std::string& path) {
  std::error_code missing;
  if (fs::path inside = fs::path(path) / "config.json"; fs::is_directory(path, missing)) {
    if (!fs::exists(inside, missing)) return {};
    return inside;
  }
  if (const fs::path name = fs::path(path).filename();
      name == "model.safetensors" || name == "model.safetensors.index.json")
    return fs::path(path).replace_filename("config.json");
  if (!fold_spelling(path).ends_with(".json") || !is_file(path)) return {};
  // Keras's files are JSON too, and have a class_name.
  const std::string text = read_text_file(path, 16 * kMiB);
  const bool named =
      text.find("\"model_type\"") != std::string::npos || fs::path(path).filename() == "config.json";
  return named && text.find("\"class_name\"") == std::string::npos ? path : "";
}

compiler::Model load_huggingface_model(const std::string& config_path, const LoadOptions& options) {
  const Config config(config_path, config_settings(options.settings));
  for (const Field& setting : settings_of(options.settings, "layers"))
    setting.reject(
        "a Hugging Face model has no arguments of layers; model.KEY sets a key of its configuration");
  const fs::path folder = fs::absolute(config_path).lexically_normal().parent_path();
  const bool is_in_folder = fs::path(config_path).filename() == "config.json";
  compiler::Model model;
  model.name = is_in_folder ? folder.filename().string() : file_stem(config_path);
  model.parameters = step_parameters(config);
  model.plan = read_plan(options.settings);
  const StepShape step = read_step_shape(config, options, model.plan);
  config.check_supported(step.training);
  model.tokens = step.tokens;
  const Field training = parse_value("{loss: loss, optimizer: adam, learning_rate: 3e-4}", "model.train");
  if (!options.inference)
    model.training = read_training(options.settings, options.loss, step.train ? &training : nullptr);

  std::optional<Checkpoint> checkpoint;
  if (const Field* quantization = config.common("quantization_config")) {
    if (!model.plan.weight_dtype) model.plan.weight_dtype = quantised_type_of(*quantization);
    model.notes.push_back(
        fmt::format("for its quantization_config, the kernels are {}; that gives time and memory only",
                    name_of(*model.plan.weight_dtype)));
  } else {
    if (is_in_folder) checkpoint = map_checkpoint(fs::path(config_path).parent_path());
    if (options.values) checkpoint ? check_room_for(*checkpoint) : note_missing_weights(folder, model);
  }
  const Checkpoint* stored = checkpoint ? &*checkpoint : nullptr;
  Modules modules(model.graph, config,
                  {.checkpoint = stored,
                   .reads_values = options.values,
                   .training = step.training,
                   .dtype = model.plan.dtype ? *model.plan.dtype : float_type_of(config, stored),
                   .base = base_prefix(config, stored)});
  add_transformer(modules, step, options, model);
  for (const auto& [name, value] : options.constants) {
    if (const Tensor input = model.graph.find(name); input && input.info().role == Role::Input)
      refuse("--const {}: give this model's inputs with --feed", name);
  }
  set_constant_weights(model.graph, options);
  return model;
}

}  // namespace tilesim::frontends
