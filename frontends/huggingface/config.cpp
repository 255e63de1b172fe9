#include "frontends/huggingface/config.hpp"

#include <algorithm>

#include "base/words.hpp"
#include "frontends/huggingface/json_fields.hpp"
#include "frontends/yaml/expression.hpp"

namespace tilesim::frontends {
namespace {

constexpr Bytes kLargestConfig = 8 * kMiB;
constexpr Index kLargestSize = Index{1} << 24;

std::vector<std::string> family_sections() {
  return {"config", "spellings", "traits", "only", "only_in_training", "modules", "heads"};
}

/// The parts of a model that a family may give a checkpoint's name.
std::vector<std::string> module_roles() {
  return split(
      "base embeddings words positions token_types patches class_token embedding_norm layers "
      "before_attention "
      "attention query key value query_key_value query_norm key_norm output after_attention "
      "after_attention_sum "
      "before_mlp mlp gate up gate_up down router expert_gate expert_up expert_down after_mlp after_mlp_sum "
      "final_norm pooler head_transform head_norm head head_bias classifier",
      ' ');
}

/// What a family may fix or derive. Those of the last lines are keys of transformers' configurations too.
std::vector<std::string> trait_names() {
  return split(
      "class causal norm epsilon query_bias output_bias kernels_by_input partial_rotary scales_embeddings "
      "slides "
      "sparse unscaled_scores pooler_act embedding_dropout residual_dropout head_dropout "
      "attention_bias attention_dropout attn_logit_softcapping final_logit_softcapping head_dim hidden_act "
      "hidden_size "
      "intermediate_size layer_types max_position_embeddings mlp_bias moe_intermediate_size norm_topk_prob "
      "num_attention_heads num_experts_per_tok num_hidden_layers num_key_value_heads num_local_experts "
      "query_pre_attn_scalar rope_theta sliding_window tie_word_embeddings use_sliding_window vocab_size",
      ' ');
}

std::string family_path(const Field& type) {
  const std::vector<std::string> known = shelf_names(kFamilies);
  if (std::ranges::count(known, type.word()) == 0) {
    type.reject(
        fmt::format("'{}' is not among the families that tilesim knows: {}. Export such a model to ONNX, "
                    "and run that file",
                    type.text, join(known)));
  }
  return fmt::format("{}/{}.yaml", shelf_path(kFamilies), type.text);
}

bool is_same_value(const Field& value, const Field& wanted) {
  if (!value.is_text()) return value.items.empty();
  return value.text == wanted.text || (wanted.text == "0" && value.number() == 0);
}

}  // namespace

Config::Config(const std::string& path, const std::vector<Field>& settings)
    : file_(read_json_fields(path, kLargestConfig)) {
  for (const std::string& name : family_sections()) family_.put({Field::Kind::Map, name});
  for (const Field& document : read_with_bases(kFamilies, family_path(file_.at("model_type"))))
    lay_over(document);
  for (const Field& spelling : section("spellings").entries()) {
    if (const Field* written = file_.find(spelling.key);
        written != nullptr && file_.find(spelling.word()) == nullptr) {
      Field renamed = *written;
      renamed.key = spelling.word();
      file_.put(std::move(renamed));
    }
  }
  for (const Field& setting : settings) file_.put(setting);
}

/// A key that a family reads from the file is no longer a trait that it inherits, and the other way round.
void Config::lay_over(const Field& document) {
  std::vector<std::string> allowed = family_sections();
  allowed.insert(allowed.end(), {"format", "extends"});
  document.allow_keys(allowed);
  for (const std::string& name : family_sections()) {
    const Field* added = document.find(name);
    if (added == nullptr) continue;
    if (name == "modules" || name == "traits")
      added->allow_keys(name == "modules" ? module_roles() : trait_names());
    Field merged = section(name);
    Field replaced = section(name == "config" ? "traits" : "config");
    for (const Field& entry : added->entries()) {
      merged.put(entry);
      std::erase_if(replaced.items, [&](const Field& old) { return old.key == entry.key; });
    }
    family_.put(std::move(merged));
    if (name == "config" || name == "traits") family_.put(std::move(replaced));
  }
}

const Field& Config::section(const std::string& name) const { return family_.at(name); }

std::vector<std::string> Config::keys() const {
  std::vector<std::string> keys;
  for (const Field& entry : section("config").entries()) keys.push_back(entry.key);
  return keys;
}

void Config::check_supported(bool training) const {
  const auto check = [&](const std::string& name, std::string_view when) {
    for (const Field& wanted : section(name).entries()) {
      const Field* value = common(wanted.key);
      if (value == nullptr || is_same_value(*value, wanted)) continue;
      value->reject(fmt::format("tilesim supports only {}{}", wanted.is_text() ? wanted.text : "none", when));
    }
  };
  check("only", "");
  if (training) check("only_in_training", " in training");
}

Field Config::at(const std::string& key, Index layer) const {
  if (const Field* trait = section("traits").find(key)) {
    if (!trait->is_text() || !is_expression(trait->text)) return *trait;
    if (trait->text.starts_with('$') && is_identifier(trait->text.substr(1)))
      return at(trait->text.substr(1), layer);
    const auto lookup = [&](const std::string& name) {
      return name == "layer" ? std::to_string(layer) : at(name, layer).word();
    };
    const std::string place = fmt::format("{}: {}", file_.place, trait->text);
    return {Field::Kind::Text,
            key,
            at_place(place, [&] { return evaluate_expression(trait->text, lookup); }),
            {},
            file_.place};
  }
  const Field* fallback = section("config").find(key);
  if (fallback == nullptr) return {.key = key, .place = file_.place};
  const Field* written = file_.find(key);
  return written != nullptr ? *written : *fallback;
}

bool Config::flag(const std::string& key, Index layer) const {
  const Field value = at(key, layer);
  return !value.is_null() && value.flag();
}

Index Config::size(const std::string& key) const {
  const Field value = at(key);
  if (value.integer() < 1 || value.integer() > kLargestSize)
    value.reject(fmt::format("must lie between 1 and {}, and is {}", kLargestSize, value.text));
  return value.integer();
}

std::optional<double> Config::positive(const std::string& key) const {
  const Field value = at(key);
  if (value.is_null()) return std::nullopt;
  if (!(value.number() > 0)) value.reject(fmt::format("must be above 0, and is {}", value.text));
  return value.number();
}

const Field* Config::common(const std::string& key) const {
  const Field* value = file_.find(key);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

std::string Config::module(const std::string& role) const {
  const Field* name = section("modules").find(role);
  return name != nullptr && !name->is_null() ? name->word() : "";
}

const Field& Config::head() const {
  const std::vector<Field>& heads = section("heads").entries();
  const Field* classes = common("architectures");
  if (classes == nullptr || classes->words().empty()) return heads.front();
  const std::string name = classes->words().front();
  std::vector<std::string> known;
  for (const Field& head : heads) {
    const std::string full = at("class").word() + head.key;
    if (std::ranges::equal(
            name, full, [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }))
      return head;
    known.push_back(full);
  }
  classes->reject(fmt::format("tilesim does not know the head of {}; it knows {}", name, join(known)));
}

}  // namespace tilesim::frontends
