#include "frontends/yaml/expand.hpp"

#include <algorithm>
#include <set>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "frontends/plan_keys.hpp"
#include "frontends/yaml/expression.hpp"
#include "frontends/yaml/model_file.hpp"
#include "frontends/yaml/name_space.hpp"

namespace tilesim::frontends {
namespace {

constexpr std::size_t kLongestLayerName = 1000;

/// The keys of a layer that are not arguments of its op or block.
bool is_structural(std::string_view key) {
  constexpr std::array kKeys{"name", "op", "block", "inputs", "if", "repeat", "index", "implementation"};
  return std::ranges::find(kKeys, key) != kKeys.end();
}

bool condition_holds(const Field& entry, const Scope& scope) {
  const Field* condition = entry.find("if");
  if (condition == nullptr) return true;
  const std::string text = scope.evaluate(*condition).word();
  return at_place(condition->where(), [&] { return is_true(text); });
}

/// Where in the file's nesting a layer stands.
struct Site {
  NameSpace* names = nullptr;
  const Scope* scope = nullptr;
  std::string prefix;          ///< "stage_2/".
  std::string suffix;          ///< "_0_1" inside two repeats.
  std::string written_prefix;  ///< The prefix without the repeats' numbers.
  std::optional<graph::Implementation> implementation;
  int block = -1;
  int depth = 0;
};

class Expander {
 public:
  Expander(const Field& document, const std::vector<Field>& overrides, const Site& top) : top_(top) {
    if (const Field* blocks = document.find("blocks")) {
      for (const Field& block : blocks->entries()) {
        block.allow_keys({"inputs", "params", "layers", "outputs", "inline", "description"});
        blocks_[block.key] = &block;
      }
    }
    for (Field value : overrides) {
      const auto dot = value.key.rfind('.');
      if (dot == std::string::npos) value.reject("write layers.NAME.ARGUMENT");
      const std::string layer = value.key.substr(0, dot);
      value.key.erase(0, dot + 1);
      if (value.key == "name" || value.key == "repeat" || value.key == "index") {
        value.reject("only the file can set this key");
      }
      overrides_[layer].push_back(std::move(value));
    }
  }

  /// Returns the name of the last layer's output, given that of the tensor before the first.
  std::string expand(const Field& layers, const Site& site, std::string previous) {
    previous_ = std::move(previous);
    expand_list(layers, site);
    return previous_;
  }

  std::vector<FlatLayer> finish() {
    for (const auto& [name, values] : overrides_) {
      if (known_names_.contains(name)) continue;
      refuse("{}: unknown layer '{}'; {}", values.front().place, name,
             suggest(name, {known_names_.begin(), known_names_.end()}));
    }
    return std::move(layers_);
  }

 private:
  void expand_list(const Field& layers, const Site& site) {
    for (const Field& entry : layers.list()) {
      if (const Field* count = entry.find("repeat")) {
        expand_repeat(entry, *count, site);
      } else {
        expand_entry(entry, site);
      }
    }
  }

  void expand_repeat(const Field& entry, const Field& count, const Site& site) {
    const Index turns = site.scope->evaluate(count).integer();
    if (turns < 0 || turns > kMostRepeats) {
      count.reject(fmt::format("{} is out of range; it must be from 0 to {}", turns, kMostRepeats));
    }
    const Field* index = entry.find("index");
    Scope scope = site.scope->inner();
    Site inner = site;
    inner.scope = &scope;
    for (Index turn = 0; turn < turns; ++turn) {
      scope.define(index != nullptr ? index->word() : "index",
                   {.kind = Field::Kind::Text, .text = std::to_string(turn), .place = count.place});
      inner.suffix = fmt::format("{}_{}", site.suffix, turn);
      expand_entry(entry, inner);
    }
  }

  void expand_entry(const Field& entry, const Site& site) {
    if (++entries_ > kMostLayers)
      refuse("{}: the model expands to more than {} layers", entry.place, kMostLayers);
    if (entry.find("index") != nullptr && entry.find("repeat") == nullptr) {
      entry.at("index").reject("names the counter of a repeat, and there is no 'repeat'");
    }
    if (const Field* layers = entry.find("layers")) {
      entry.allow_keys({"repeat", "index", "if", "implementation", "layers"});
      if (condition_holds(entry, *site.scope)) expand_list(*layers, with_implementation(entry, site));
    } else {
      site.scope->charge(entry, entry);
      expand_named(entry, site);
    }
  }

  static Site with_implementation(const Field& entry, Site site) {
    if (const Field* value = entry.find("implementation")) {
      site.implementation = read_implementation(site.scope->evaluate(*value));
    }
    return site;
  }

  static const Field& op_or_block(const Field& entry) {
    const Field* op = entry.find("op");
    const Field* block = entry.find("block");
    if ((op == nullptr) == (block == nullptr))
      entry.reject("a layer needs one of 'op', 'block' and 'layers'");
    return op != nullptr ? *op : *block;
  }

  void expand_named(Field entry, const Site& site) {
    const Field* given = entry.find("name");
    const std::string local =
        given != nullptr ? given->word()
                         : site.names->make_up(site.scope->evaluate(op_or_block(entry)).word(), site.suffix);
    const std::string full = site.prefix + local + site.suffix;
    if (local.empty() || full.size() > kLongestLayerName) {
      entry.reject(fmt::format("a layer's name has from 1 to {} letters", kLongestLayerName));
    }
    const std::string written = site.written_prefix + local;
    apply_overrides(entry, written);
    apply_overrides(entry, full);

    FlatLayer flat = read_layer(entry, full, with_implementation(entry, site));
    if (!condition_holds(entry, *site.scope)) {
      if (!flat.inputs.empty()) add_alias(full, flat.inputs.front(), entry.place);
    } else {
      for (const Field& value : entry.entries()) {
        if (!is_structural(value.key)) flat.arguments.push_back(site.scope->evaluate(value));
      }
      if (entry.find("op") != nullptr) {
        layers_.push_back(std::move(flat));
      } else {
        expand_block(flat, written, site);
      }
    }
    site.names->bind(local, full);
    site.names->bind(local + site.suffix, full);
    previous_ = full;
  }

  void apply_overrides(Field& entry, const std::string& name) {
    known_names_.insert(name);
    if (const auto found = overrides_.find(name); found != overrides_.end()) {
      for (const Field& value : found->second) entry.put(value);
    }
  }

  FlatLayer read_layer(const Field& entry, const std::string& name, const Site& site) const {
    const Field op = site.scope->evaluate(op_or_block(entry));
    if (op.word().empty()) op.reject("has no value");
    FlatLayer flat{{name, op.word(), entry.place, site.implementation, site.block}};
    if (const Field* inputs = entry.find("inputs")) {
      flat.inputs = site.names->resolve(*inputs);
    } else {
      flat.inputs_are_implied = true;
      if (!previous_.empty()) flat.inputs = {previous_};
    }
    return flat;
  }

  void expand_block(const FlatLayer& use, const std::string& written, const Site& site) {
    const graph::Layer& layer = use.layer;
    const auto found = blocks_.find(layer.op);
    if (found == blocks_.end())
      at_place(layer.place, [&] { refuse_unknown("block", layer.op, keys_of(blocks_)); });
    const Field& block = *found->second;
    const std::string owner = fmt::format("{}: the block '{}'", layer.place, layer.op);
    if (site.depth == kDeepestBlocks)
      refuse("{} is nested over {} deep; does it use itself?", owner, kDeepestBlocks);

    Scope scope = top_.scope->inner();
    scope.charge(block, block);
    const Field* parameters = block.find("params");
    scope.define_parameters(parameters != nullptr ? *parameters : Field{}, use.arguments, owner);
    NameSpace names(block.at("layers"), top_.names);
    const Field* declared = block.find("inputs");
    const std::vector<std::string> inputs =
        declared != nullptr ? declared->words() : std::vector<std::string>{"x"};
    if (inputs.size() != use.inputs.size() && !(inputs.empty() && use.inputs_are_implied)) {
      refuse("{} takes the inputs [{}], and is given {}", owner, join(inputs), use.inputs.size());
    }
    for (std::size_t at = 0; at < inputs.size(); ++at) names.bind_input(inputs[at], use.inputs[at]);

    const Field* is_inline = block.find("inline");
    const int number = is_inline != nullptr && is_inline->flag() ? site.block : blocks_used_++;
    const Site inner{&names, &scope,        layer.name + "/", "", written + "/", layer.implementation,
                     number, site.depth + 1};
    std::vector outputs{expand(block.at("layers"), inner, inputs.empty() ? "" : use.inputs.front())};
    if (const Field* listed = block.find("outputs")) outputs = names.resolve(*listed);
    for (std::size_t at = 0; at < outputs.size(); ++at) {
      add_alias(at == 0 ? layer.name : fmt::format("{}:{}", layer.name, at), outputs[at], layer.place);
    }
  }

  void add_alias(const std::string& name, const std::string& tensor, const std::string& place) {
    layers_.push_back({{.name = name, .place = place}, {tensor}});
  }

  Site top_;
  std::map<std::string, const Field*> blocks_;
  std::map<std::string, std::vector<Field>> overrides_;
  std::set<std::string> known_names_;
  std::vector<FlatLayer> layers_;
  std::string previous_;
  Index entries_ = 0;
  int blocks_used_ = 0;
};

}  // namespace

FlatModel expand_layers(const Field& document, const Scope& parameters, const std::vector<Field>& overrides,
                        const Field& loss) {
  const Field& layers = document.at("layers");
  NameSpace names(layers);
  std::string only_input;
  if (const Field* inputs = document.find("inputs")) {
    for (const Field& input : inputs->entries()) names.bind_input(input.key, input.key);
    if (inputs->items.size() == 1) only_input = inputs->items.front().key;
  }
  if (const Field* first = document.find(kFirstInputKey)) only_input = first->text;
  const Site top{&names, &parameters};
  Expander expander(document, overrides, top);
  FlatModel model{.outputs = {expander.expand(layers, top, only_input)}};
  model.layers = expander.finish();
  if (model.layers.empty()) layers.reject("the model has no layers");
  if (const Field* outputs = document.find("outputs"); outputs != nullptr && !outputs->words().empty()) {
    model.outputs = names.resolve(*outputs);
  }
  if (!loss.is_null()) model.loss = names.resolve(loss).front();
  return model;
}

}  // namespace tilesim::frontends
