#include <nlohmann/json.hpp>

#include "frontends/keras/keras.hpp"
#include "traces/json.hpp"

namespace tilesim::frontends {
namespace {

using graph::Argument;
using KerasJson = nlohmann::json;
using Names = std::vector<std::string>;

constexpr Bytes kLargestKerasFile = 16 * kMiB;

Argument json_argument(const KerasJson& value) {
  if (value.is_null()) return {};
  if (!value.is_array()) return Argument::of(value.is_string() ? value.get<std::string>() : value.dump());
  std::vector<Argument> items;
  for (const KerasJson& item : value) items.push_back(json_argument(item));
  return Argument::of(std::move(items));
}

void add_attributes(const KerasJson& config, const std::string& prefix, SourceNode& node) {
  for (const auto& entry : config.items()) {
    const KerasJson& value = entry.value();
    const std::string key = prefix + entry.key();
    const bool is_object = value.is_object() && value.contains("class_name");
    if (value.is_null() || key == "name") continue;
    if (is_object && value.at("config").is_object()) add_attributes(value.at("config"), key + ".", node);
    Attribute& attribute =
        node.attributes[key] = {.argument = json_argument(is_object ? value.at("class_name") : value)};
    for (const KerasJson& item : value.is_array() ? value : KerasJson::array({value})) {
      if (item.is_number()) attribute.numbers.push_back(item.get<double>());
      if (item.is_number_integer()) attribute.integers.push_back(item.get<Index>());
      if (item.is_boolean()) attribute.integers.push_back(item.get<bool>() ? 1 : 0);
    }
    if (value.is_string() || is_object) attribute.texts = {attribute.argument->text};
    if (attribute.integers.size() == attribute.numbers.size() && value.is_array()) attribute.numbers.clear();
  }
}

/// [layer, call, output], and in Keras 2 the call's keyword arguments.
bool is_history(const KerasJson& value) {
  return value.is_array() && value.size() >= 3 && value[0].is_string() && value[1].is_number_integer();
}

bool is_tensor(const KerasJson& value) {
  return value.is_object() && value.value("class_name", "") == "__keras_tensor__";
}

ElementType keras_element_type(const std::string& name) {
  using enum ElementType::Kind;
  static const std::map<std::string, ElementType::Kind> kKinds{
      {"float16", Float16}, {"bfloat16", BFloat16}, {"float32", Float32}, {"float64", Float64},
      {"int32", Int32},     {"int64", Int64},       {"bool", Bool}};
  return {kKinds.contains(name) ? kKinds.at(name) : Other, name};
}

/// Reads one model, which may be a layer of another.
class ModelReader {
 public:
  /// `inputs` are empty for the outermost.
  ModelReader(SourceGraph& source, std::string scope, Names inputs, bool frozen)
      : source_(source), scope_(std::move(scope)), inputs_(std::move(inputs)), frozen_(frozen) {}

  /// Returns its outputs.
  Names read(const KerasJson& model) {
    const KerasJson& config = model.at("config");
    const KerasJson& layers = config.is_array() ? config : config.at("layers");
    frozen_ = frozen_ || (config.is_object() && !config.value("trainable", true));
    if (model.at("class_name") == "Sequential") return read_sequence(model, layers);
    for (const KerasJson& layer : layers) name_layer(layer);
    const Names declared = tensors_in(config.at("input_layers"), nullptr);
    if (!inputs_.empty() && inputs_.size() != declared.size())
      refuse("the model '{}' is called with the wrong number of inputs", scope_);
    for (const KerasJson& layer : layers) {
      const std::string name = calls_.at(layer_name(layer)).front();
      if (layer.at("class_name") != "InputLayer") {
        read_calls(layer);
      } else if (const auto position = std::ranges::find(declared, name);
                 !inputs_.empty() && position != declared.end()) {
        add_alias(name, {inputs_[position - declared.begin()]});
      } else {
        add_input(name, layer.at("config"));
      }
    }
    return tensors_in(config.at("output_layers"), nullptr);
  }

 private:
  static std::string layer_name(const KerasJson& layer) {
    return (layer.contains("name") ? layer : layer.at("config")).at("name").get<std::string>();
  }

  void name_layer(const KerasJson& layer) {
    const std::string name = layer_name(layer);
    const bool is_taken = !scope_.empty() && (source_.find(name) || name == scope_);
    Names& calls = calls_[name] = {is_taken ? scope_ + "/" + name : name};
    const std::size_t count = layer.contains("inbound_nodes") ? layer.at("inbound_nodes").size() : 1;
    while (calls.size() < count) calls.push_back(fmt::format("{}#{}", calls.front(), calls.size()));
  }

  Names read_sequence(const KerasJson& model, const KerasJson& layers) {
    Names last = inputs_;
    for (const KerasJson& layer : layers) {
      name_layer(layer);
      const std::string name = calls_.at(layer_name(layer)).front();
      const bool is_input = layer.at("class_name") == "InputLayer";
      if (last.empty()) {
        last = {is_input ? name : name + "_input"};
        const KerasJson built = model.value("build_config", KerasJson::object());
        add_input(last.front(), is_input || built.empty() ? layer.at("config") : built);
      }
      if (is_input) continue;
      add_layer(layer, {.name = name, .inputs = last});
      last = {name};
    }
    return last;
  }

  /// The tensors within a call's arguments, in order. Other arguments become attributes of `node`.
  Names tensors_in(const KerasJson& value, SourceNode* node) const {
    if (is_tensor(value)) return tensors_in(value.at("config").at("keras_history"), node);
    Names names;
    if (is_history(value)) {
      const auto calls = calls_.find(value[0].get<std::string>());
      if (calls == calls_.end()) refuse("no layer is called '{}'", value[0].get<std::string>());
      const std::size_t call = calls->second.size() == 1 ? 0 : value[1].get<std::size_t>();
      if (call >= calls->second.size()) refuse("the layer '{}' has no call {}", calls->first, call);
      names.push_back(value[2] == 0 ? calls->second[call] : calls->second[call] + ":" + value[2].dump());
      if (value.size() == 3) return names;
    }
    const KerasJson& rest = is_history(value) ? value[3] : value;
    if (rest.is_primitive() && !rest.is_null()) return {""};
    // Keyword arguments come sorted, and attention takes its query, its value and then its key.
    Names keys;
    for (const auto& entry : rest.items()) {
      const Names inner = tensors_in(entry.value(), node);
      const bool is_setting =
          std::ranges::count(inner, "") > 0 || (entry.key().ends_with("mask") && !inner.empty());
      if (!is_setting) {
        Names& list = entry.key() == "key" ? keys : names;
        list.insert(list.end(), inner.begin(), inner.end());
      } else if (node != nullptr) {
        add_attributes({{rest.is_object() ? entry.key() : "argument " + entry.key(), entry.value()}}, "",
                       *node);
      }
    }
    names.insert(names.end(), keys.begin(), keys.end());
    return names;
  }

  void read_calls(const KerasJson& layer) {
    const Names& calls = calls_.at(layer_name(layer));
    for (std::size_t call = 0; call < calls.size(); ++call) {
      SourceNode node{calls[call]};
      node.inputs = tensors_in(layer.at("inbound_nodes").at(call), &node);
      if (call > 0) node.attributes[kSharedLayer] = {};
      add_layer(layer, std::move(node));
    }
  }

  void add_layer(const KerasJson& layer, SourceNode node) {
    const KerasJson& config = layer.at("config");
    node.op = layer.at("class_name").get<std::string>();
    if (config.contains("layers") && !node.attributes.contains(kSharedLayer))
      return add_alias(node.name, ModelReader(source_, node.name, node.inputs, frozen_).read(layer));
    if (layer.contains("module") && layer.at("module").dump().find(".ops") != std::string::npos)
      node.op = "ops." + node.op;
    add_attributes(config, "", node);
    if (frozen_) add_attributes({{"trainable", false}}, "", node);
    source_.add(std::move(node));
  }

  void add_alias(const std::string& name, const Names& tensors) {
    for (std::size_t output = 0; output < tensors.size(); ++output) {
      source_.add({.name = output == 0 ? name : fmt::format("{}:{}", name, output),
                   .op = "Model",
                   .inputs = {tensors[output]},
                   .kind = SourceNode::Kind::Alias});
    }
  }

  void add_input(const std::string& name, const KerasJson& config) {
    SourceNode node{.name = name, .op = "InputLayer", .kind = SourceNode::Kind::Input};
    const KerasJson dtype = config.value("dtype", KerasJson());
    node.tensor.type = keras_element_type(dtype.is_string() ? dtype.get<std::string>() : "float32");
    if (config.value("sparse", false) || config.value("ragged", false))
      node.tensor.type = {.name = "sparse or ragged"};
    node.tensor.rank = StoredTensor::Rank::Unknown;
    for (const char* key : {"batch_shape", "batch_input_shape", "input_shape"}) {
      if (!config.contains(key) || !config.at(key).is_array() || !node.tensor.extents.empty()) continue;
      node.tensor.rank = StoredTensor::Rank::Known;
      for (const KerasJson& extent : config.at(key)) {
        node.tensor.symbols.emplace_back(node.tensor.extents.empty() ? "batch" : "");
        node.tensor.extents.push_back(extent.is_null() ? kOpenDimension : extent.get<Index>());
      }
    }
    source_.add(std::move(node));
  }

  SourceGraph& source_;
  std::string scope_;
  Names inputs_;
  bool frozen_;
  std::map<std::string, Names> calls_;  ///< For each layer, the nodes of its calls.
};

}  // namespace

SourceGraph read_keras_model(const std::string& path) {
  const std::string content = traces::read_json_text(path, kLargestKerasFile);
  SourceGraph source;
  source.path = path;
  at_place(path, [&] {
    try {
      const KerasJson model = KerasJson::parse(content);
      source.version = model.value("keras_version", "3").starts_with('3') ? 3 : 2;
      source.outputs = ModelReader(source, "", {}, false).read(model);
    } catch (const KerasJson::exception& error) {
      refuse("not what Keras's model.to_json() writes for a Sequential or Functional model, or truncated: {}",
             error.what());
    }
  });
  return source;
}

}  // namespace tilesim::frontends
