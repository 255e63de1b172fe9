#include "frontends/keras/config.hpp"

#include <cctype>

#include "base/words.hpp"
#include "frontends/load_options.hpp"

namespace tilesim::frontends {
namespace {

using graph::Argument;

std::string class_of(const KerasJson& value) {
  return value.is_object() ? value.value("class_name", "") : "";
}

/// What a tuple, an array or a constant tensor holds.
const KerasJson& unwrapped(const KerasJson& value) {
  const std::string kind = class_of(value);
  if (kind != "__tuple__" && kind != "__numpy__" && kind != "__tensor__") return value;
  return value.contains("items") ? value.at("items") : value.at("config").at("value");
}

/// A slice becomes ["slice", start, stop, step].
Argument json_argument(const KerasJson& wrapped) {
  const KerasJson& value = unwrapped(wrapped);
  if (value.is_null()) return {};
  if (class_of(value) == "__ellipsis__") return Argument::of("...");
  if (class_of(value) == "__slice__") return json_argument(value.at("config"));
  if (value.is_object() && value.contains("stop"))
    return json_argument(KerasJson::array({"slice", value.at("start"), value.at("stop"), value.at("step")}));
  if (class_of(value) == "function") return json_argument(value.at("config"));
  if (!class_of(value).empty()) return Argument::of(class_of(value));
  if (!value.is_array()) return Argument::of(value.is_string() ? value.get<std::string>() : value.dump());
  std::vector<Argument> items;
  for (const KerasJson& item : value) items.push_back(json_argument(item));
  return Argument::of(std::move(items));
}

/// Keras 2 wraps a call of a TensorFlow function in a layer.
std::string wrapped_function(const std::string& function) {
  static const std::map<std::string, std::string> kRenamed{
      {"truediv", "Divide"}, {"pow", "Power"},   {"concat", "Concatenate"},   {"getitem", "GetItem"},
      {"eq", "Equal"},       {"ne", "NotEqual"}, {"floordiv", "FloorDivide"}, {"swish", "Silu"}};
  std::string name = function.substr(function.rfind('.') + 1);
  if (kRenamed.contains(name)) return kRenamed.at(name);
  if (name.starts_with("reduce_")) name.erase(0, name.find('_'));
  std::string camel_case;
  for (std::string word : split(name, '_')) {
    if (!word.empty()) word[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
    camel_case += word;
  }
  return camel_case;
}

}  // namespace

std::string op_of(const KerasJson& layer) {
  std::string name = layer.at("class_name");
  if (name == "TFOpLambda" || name == "SlicingOpLambda")
    return "ops." + wrapped_function(layer.at("config").at("function"));
  if (!layer.contains("module")) return name;
  const std::string module = layer.at("module").is_string() ? layer.at("module").get<std::string>() : "";
  const std::string package = module.substr(0, module.find('.'));
  if (package != "keras" && package != "tf_keras" && package != "tensorflow") return "Custom>" + name;
  return module.find(".ops") != std::string::npos ? "ops." + name : name;
}

std::string layer_name(const KerasJson& layer) {
  return (layer.contains("name") ? layer : layer.at("config")).at("name");
}

bool is_model(const KerasJson& layer) {
  return layer.at("class_name") == "Sequential" || layer.at("config").contains("output_layers");
}

std::string snake_case(const std::string& name) {
  const auto is_lower = [&](std::size_t at) {
    return std::islower(static_cast<unsigned char>(name[at])) != 0;
  };
  std::string text;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto letter = static_cast<unsigned char>(name[at]);
    if (at > 0 && std::isupper(letter) != 0 && (is_lower(at - 1) || is_lower(at + 1))) text += '_';
    text += static_cast<char>(std::tolower(letter));
  }
  return text;
}

void add_attributes(const KerasJson& config, const std::string& prefix, SourceNode& node) {
  for (const auto& entry : config.items()) {
    const KerasJson& value = unwrapped(entry.value());
    const std::string key = prefix + entry.key();
    if (value.is_null() || key == "name") continue;
    const bool is_object = !class_of(value).empty() && !class_of(value).starts_with("__");
    if (is_object && value.at("config").is_object()) add_attributes(value.at("config"), key + ".", node);
    Attribute& attribute = node.attributes[key] = {.argument = json_argument(value)};
    for (const KerasJson& item : value.is_array() ? value : KerasJson::array({value})) {
      if (item.is_number()) attribute.numbers.push_back(item.get<double>());
      if (item.is_number_integer()) attribute.integers.push_back(item.get<Index>());
      if (item.is_boolean()) attribute.integers.push_back(item.get<bool>() ? 1 : 0);
    }
    if (value.is_string() || is_object) attribute.texts = {attribute.argument->text};
    if (attribute.integers.size() == attribute.numbers.size() && value.is_array()) attribute.numbers.clear();
  }
}

SourceNode keras_input_node(const std::string& name, const KerasJson& config) {
  SourceNode node{.name = name, .op = "InputLayer", .kind = SourceNode::Kind::Input};
  const KerasJson dtype = config.value("dtype", KerasJson());
  node.tensor.type = ElementType::named(dtype.is_string() ? dtype.get<std::string>() : "float32");
  if (config.value("sparse", false) || config.value("ragged", false))
    node.tensor.type = {.name = "sparse or ragged"};
  node.tensor.rank = StoredTensor::Rank::Unknown;
  for (const char* key : {"batch_shape", "batch_input_shape", "input_shape"}) {
    if (!config.contains(key) || !unwrapped(config.at(key)).is_array() || !node.tensor.extents.empty())
      continue;
    node.tensor.rank = StoredTensor::Rank::Known;
    for (const KerasJson& extent : unwrapped(config.at(key))) {
      node.tensor.symbols.emplace_back(node.tensor.extents.empty() ? "batch" : "");
      node.tensor.extents.push_back(extent.is_null() ? kOpenDimension : extent.get<Index>());
    }
  }
  return node;
}

}  // namespace tilesim::frontends
