#include "graph/layer.hpp"

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace tilesim::graph {
namespace {

struct Registry {
  std::map<std::string, LayerKind> by_name;
  std::map<std::string, const LayerKind*> by_spelling;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

const std::string& text_of(const Argument& argument) {
  if (argument.kind != Argument::Kind::Text) {
    refuse("expected a single value, found {}", argument.kind == Argument::Kind::List ? "a list" : "none");
  }
  return argument.text;
}

/// No tensor is larger, and within this range layers can add sizes and positions without overflow.
Index size_of(const Argument& argument) {
  const Index size = parse_integer(text_of(argument));
  if (size > kMostElements || size < -kMostElements)
    refuse("{} is out of range; a size or a position may be at most 2^44", size);
  return size;
}

std::vector<Index> integers_of(const Argument& argument) {
  if (argument.kind != Argument::Kind::List) return {size_of(argument)};
  std::vector<Index> values;
  for (const Argument& item : argument.items) values.push_back(size_of(item));
  return values;
}

/// A default is a word, a number or a flat list such as "[1, 1]".
Argument parse_fallback(std::string_view text) {
  if (text == "none") return {};
  if (!text.starts_with('[')) return Argument::of(std::string(text));
  std::vector<Argument> items;
  for (text = text.substr(1); text.size() > 1;) {
    const std::size_t end = text.find_first_of(",]");
    items.push_back(Argument::of(std::string(trim(text.substr(0, end)))));
    text.remove_prefix(end + 1);
  }
  return Argument::of(std::move(items));
}

template <typename Read>
auto read_key(const LayerCall& call, const std::string& key, Read read) {
  const Argument& argument = call.argument(key);
  try {
    return read(argument);
  } catch (const InputError& error) {
    call.reject(key, error.what());
  }
}

}  // namespace

RegisterLayer::RegisterLayer(LayerKind kind) {
  const std::string name = kind.name;
  const auto [entry, is_new] = registry().by_name.emplace(name, std::move(kind));
  if (!is_new) refuse("the op '{}' is defined twice", name);
  registry().by_spelling[fold_spelling(name)] = &entry->second;
  for (const std::string& alias : entry->second.aliases)
    registry().by_spelling.emplace(fold_spelling(alias), &entry->second);
}

std::vector<const LayerKind*> layer_kinds() {
  std::vector<const LayerKind*> kinds;
  for (const auto& entry : registry().by_name) kinds.push_back(&entry.second);
  return kinds;
}

const LayerKind* find_layer_kind(std::string_view name) {
  const auto found = registry().by_spelling.find(fold_spelling(name));
  return found == registry().by_spelling.end() ? nullptr : found->second;
}

LayerCall::LayerCall(Graph& graph, const LayerKind& kind, LayerSetting setting)
    : LayerSetting(std::move(setting)), graph_(graph), kind_(kind) {
  std::vector<std::string> keys;
  for (const Parameter& parameter : kind.parameters) keys.push_back(parameter.name);
  for (const auto& entry : arguments) {
    if (std::ranges::find(keys, entry.first) != keys.end()) continue;
    reject(entry.first, keys.empty()
                            ? kind.name + " takes no arguments"
                            : fmt::format("unknown key for {}; {}", kind.name, suggest(entry.first, keys)));
  }
  for (const Parameter& parameter : kind.parameters) {
    if (has(parameter.name)) continue;
    if (parameter.fallback.empty())
      refuse("{} needs the key '{}' ({})", kind.name, parameter.name, parameter.help);
    arguments[parameter.name] = parse_fallback(parameter.fallback);
  }
}

bool LayerCall::has(const std::string& key) const {
  const auto found = arguments.find(key);
  return found != arguments.end() && found->second.kind != Argument::Kind::Null &&
         fold_spelling(found->second.text) != "none";
}

const Argument& LayerCall::argument(const std::string& key) const {
  ensure(arguments.contains(key), "a layer reads only the keys that it declares");
  return arguments.at(key);
}

std::string LayerCall::text(const std::string& key) const { return read_key(*this, key, text_of); }

bool LayerCall::flag(const std::string& key) const {
  return read_key(*this, key, [](const Argument& given) { return parse_flag(text_of(given)); });
}

double LayerCall::number(const std::string& key) const {
  return read_key(*this, key, [](const Argument& given) { return parse_number(text_of(given)); });
}

Index LayerCall::integer(const std::string& key) const {
  return read_key(*this, key, [](const Argument& given) { return parse_integer(text_of(given)); });
}

Index LayerCall::positive(const std::string& key) const {
  const Index value = read_key(*this, key, size_of);
  if (value < 1) reject(key, fmt::format("must be at least 1, found {}", value));
  return value;
}

Dims LayerCall::integers(const std::string& key) const {
  return read_key(*this, key, [](const Argument& given) { return Dims(integers_of(given)); });
}

Dims LayerCall::pair(const std::string& key) const {
  Dims values = integers(key);
  if (values.size() == 1) values.push_back(values[0]);
  if (values.size() != 2 || values[0] < 1 || values[1] < 1) {
    reject(key, fmt::format("expected one or two numbers of at least 1, found {}", to_string(values)));
  }
  return values;
}

std::vector<std::vector<Index>> LayerCall::table(const std::string& key) const {
  return read_key(*this, key, [](const Argument& given) {
    const auto is_list = [](const Argument& item) { return item.kind == Argument::Kind::List; };
    if (!is_list(given) || !std::ranges::all_of(given.items, is_list)) refuse("expected a list of lists");
    std::vector<std::vector<Index>> rows;
    for (const Argument& row : given.items) rows.push_back(integers_of(row));
    return rows;
  });
}

int LayerCall::choice(const std::string& key, const std::vector<std::string>& choices) const {
  return read_key(*this, key,
                  [&](const Argument& given) { return choose("value", text_of(given), choices); });
}

void LayerCall::reject(const std::string& key, const std::string& reason) const {
  const auto given = arguments.find(key);
  const std::string place = given == arguments.end() ? "" : given->second.place;
  const int layer = graph_.origin.layer;
  const bool said_already = place.empty() || (layer >= 0 && graph_.layers()[layer].place == place);
  refuse("key '{}'{}: {}", key, said_already ? "" : " at " + place, reason);
}

Tensor LayerCall::weight(const std::string& role, const TensorType& type, const Initializer& initializer,
                         bool trainable) const {
  // Each call of a shared layer finds the weights of the first.
  const Tensor shared = graph_.find(name + "/" + role);
  if (shared && shared.info().role == Role::Weight && shared.shape() == type.shape) return shared;
  return graph_.weight(name + "/" + role, type, initializer, trainable);
}

Tensors build_layer(Graph& graph, const LayerKind& kind, LayerSetting setting) {
  const auto given = std::ssize(setting.inputs);
  if (given < kind.least_inputs || given > kind.most_inputs) {
    const bool too_few = given < kind.least_inputs;
    const int bound = too_few ? kind.least_inputs : kind.most_inputs;
    const char* which = kind.least_inputs == kind.most_inputs ? "" : too_few ? "at least " : "at most ";
    refuse("{} takes {}{} input{}, and got {}", kind.name, which, bound, bound == 1 ? "" : "s", given);
  }
  const LayerCall call(graph, kind, std::move(setting));
  Tensors results = kind.build(call);
  for (std::size_t result = 0; result < results.size(); ++result) {
    graph.name(results[result], result == 0 ? call.name : fmt::format("{}:{}", call.name, result));
  }
  return results;
}

}  // namespace tilesim::graph
