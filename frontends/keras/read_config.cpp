#include "frontends/keras/read_config.hpp"

#include "frontends/keras/config.hpp"

namespace tilesim::frontends {
namespace {

using Names = std::vector<std::string>;
using SavedWeights = std::shared_ptr<const std::vector<StoredTensor>>;

constexpr const char* kFirstArgument = "argument 0";
/// A nested model is written out for each of its calls.
constexpr Index kMostLayerCalls = 100'000;

/// The arguments of one call of a layer.
struct Call {
  std::map<std::string, Names> tensors;
  KerasJson constants = KerasJson::object();
};

/// What a layer takes from the models and wrappers around it.
struct Context {
  WeightPlace place;
  bool frozen = false;
  KerasJson training;  ///< The argument of that name.
  std::string owner;   ///< Of a wrapped layer's weights.
};

/// For each layer of one model, the nodes of its calls.
struct Calls {
  Names nodes;
  bool counts_from_one = false;  ///< A model counts its own definition as a call.
};
using Scope = std::map<std::string, Calls>;

/// [layer, call, output], and in Keras 2 the call's keyword arguments.
bool is_history(const KerasJson& value) {
  return value.is_array() && value.size() >= 3 && value[0].is_string() && value[1].is_number_integer();
}

std::string output_of(const std::string& node, Index output) {
  return output == 0 ? node : fmt::format("{}:{}", node, output);
}

bool same_values(const std::vector<StoredTensor>& a, const std::vector<StoredTensor>& b) {
  return std::ranges::equal(a, b, {}, &StoredTensor::bytes, &StoredTensor::bytes);
}

class ConfigReader {
 public:
  ConfigReader(const KerasFile& file, SourceGraph& source) : file_(file), source_(source) {}

  /// Returns its outputs. The outermost has no name and no inputs.
  Names read_model(const KerasJson& model, const std::string& name, const Names& inputs, Context context) {
    const KerasJson& config = model.at("config");
    const KerasJson& layers = config.is_array() ? config : config.at("layers");
    context.frozen = context.frozen || (config.is_object() && !config.value("trainable", true));
    Scope scope;
    std::vector<Names> nodes;
    for (const KerasJson& layer : layers) {
      nodes.push_back(name_calls(layer, name));
      scope[layer_name(layer)] = {nodes.back(), starts_with_its_inputs(layer)};
    }
    const bool is_sequence = model.at("class_name") == "Sequential";
    const Names declared = is_sequence ? Names{} : tensors_in(config.at("input_layers"), scope, true);
    if (!is_sequence && !name.empty() && inputs.size() != declared.size())
      refuse("the model '{}' is called with the wrong number of inputs", name);
    Names last = inputs;
    std::map<std::string, int> classes;
    for (std::size_t at = 0; at < layers.size(); ++at) {
      const KerasJson& layer = layers.at(at);
      const Context own = enter(context, layer, classes);
      const std::string& first = nodes[at].front();
      const bool is_input = layer.at("class_name") == "InputLayer";
      if (is_sequence) {
        if (last.empty()) last = {add_first_input(model, layer, first)};
        if (!is_input) add_layer(layer, first, {{{kFirstArgument, std::exchange(last, {first})}}}, own);
      } else if (!is_input) {
        for (std::size_t call = 0; call < nodes[at].size(); ++call)
          add_layer(layer, nodes[at][call], read_call(layer.at("inbound_nodes").at(call), scope), own);
      } else if (const auto position = std::ranges::find(declared, first);
                 !name.empty() && position != declared.end()) {
        add_alias(first, {inputs[position - declared.begin()]});
      } else {
        source_.add(keras_input_node(first, layer.at("config")));
      }
    }
    return is_sequence ? last : tensors_in(config.at("output_layers"), scope, true);
  }

 private:
  struct Owner {
    std::string name;
    KerasJson config;
    SavedWeights saved;
  };

  bool starts_with_its_inputs(const KerasJson& layer) const {
    if (!is_model(layer)) return false;
    if (layer.at("class_name") != "Sequential") return true;
    return source_.version < 3 && layer.at("config").is_object() &&
           layer.at("config").at("layers").at(0).at("config").contains("batch_input_shape");
  }

  Names name_calls(const KerasJson& layer, const std::string& model) {
    std::string name = layer_name(layer);
    if (taken_.contains(name) && !model.empty()) name = model + "/" + name;
    const std::size_t count = layer.contains("inbound_nodes") ? layer.at("inbound_nodes").size() : 1;
    Names calls;
    for (int& number = taken_[name]; calls.empty() || calls.size() < count; ++number)
      calls.push_back(number == 0 ? name : fmt::format("{}#{}", name, number));
    return calls;
  }

  static Context enter(Context context, const KerasJson& layer, std::map<std::string, int>& classes) {
    WeightPlace& place = context.place;
    const std::string kind = snake_case(layer.at("class_name"));
    // Ops are no layers, and take no part in the numbering.
    const int number = classes[op_of(layer).starts_with("ops.") ? "op " + kind : kind]++;
    place.group += fmt::format("{}layers/{}{}", place.group.empty() ? "" : "/", kind,
                               number == 0 ? "" : fmt::format("_{}", number));
    (place.outermost.empty() ? place.outermost : place.innermost) = layer_name(layer);
    context.owner.clear();
    return context;
  }

  std::string add_first_input(const KerasJson& model, const KerasJson& layer, const std::string& name) {
    const bool is_input = layer.at("class_name") == "InputLayer";
    const KerasJson built = model.value("build_config", KerasJson::object());
    source_.add(keras_input_node(is_input ? name : name + "_input",
                                 is_input || built.empty() ? layer.at("config") : built));
    return source_.nodes().back().name;
  }

  /// In order. An empty name stands for a null among tensors.
  Names tensors_in(const KerasJson& value, const Scope& scope, bool of_model = false) const {
    if (value.is_object() && value.value("class_name", "") == "__keras_tensor__")
      return tensors_in(value.at("config").at("keras_history"), scope);
    if (is_history(value) && value[1] >= 0) {
      const auto found = scope.find(value[0]);
      if (found == scope.end()) refuse("no layer is called '{}'", value[0].get<std::string>());
      const auto& [nodes, counts_from_one] = found->second;
      const std::size_t skipped = counts_from_one && (of_model || source_.version < 3) ? 1 : 0;
      const std::size_t call = nodes.size() == 1 ? 0 : value[1].get<std::size_t>() - skipped;
      if (call >= nodes.size()) refuse("the layer '{}' has no call {}", found->first, value[1].dump());
      return {output_of(nodes[call], value[2])};
    }
    if (!value.is_structured() || is_history(value)) return {};
    Names names;
    for (const KerasJson& item : value) {
      const Names own = item.is_null() && value.is_array() ? Names{""} : tensors_in(item, scope, of_model);
      names.insert(names.end(), own.begin(), own.end());
    }
    return std::ranges::count(names, "") == std::ssize(names) ? Names{} : names;
  }

  Call read_call(const KerasJson& node, const Scope& scope) const {
    Call call;
    const auto add = [&](const std::string& key, const KerasJson& value) {
      Names names = tensors_in(value, scope);
      if (!names.empty()) {
        call.tensors[key] = std::move(names);
      } else if (!key.ends_with("mask") || !value.is_array() ||
                 !std::ranges::all_of(value, &KerasJson::is_null)) {
        call.constants[key] = is_history(value) ? value[2] : value;
      }
    };
    const KerasJson* keywords = &node;
    if (node.is_object() && node.contains("args")) {
      for (const auto& entry : node.at("args").items()) add("argument " + entry.key(), entry.value());
      keywords = node.contains("kwargs") ? &node.at("kwargs") : nullptr;
    } else {
      add(kFirstArgument, node);
      while (!is_history(*keywords) && keywords->is_structured() && !keywords->empty())
        keywords = &keywords->front();
      keywords = is_history(*keywords) && keywords->size() > 3 ? &keywords->at(3) : nullptr;
    }
    if (keywords == nullptr) return call;
    for (const auto& entry : keywords->items()) add(entry.key(), entry.value());
    return call;
  }

  void add_layer(const KerasJson& layer, const std::string& name, Call call, Context context) {
    if (++layer_calls_ > kMostLayerCalls) refuse("a model may call layers at most {} times", kMostLayerCalls);
    // In Keras 3 the argument that a model is called with overrides those of its layers; in Keras 2 they
    // override it.
    const KerasJson training = call.constants.value("training", KerasJson());
    if (!training.is_null() && (context.training.is_null() || source_.version < 3))
      context.training = training;
    call.constants.erase("training");
    const std::string op = op_of(layer);
    const KerasJson& config = layer.at("config");
    if (is_model(layer)) return add_model(layer, name, call, context);
    context.frozen = context.frozen || !config.value("trainable", true);
    if (context.owner.empty()) context.owner = owner_of(layer, name, context.place);
    if (op == "Bidirectional") return add_bidirectional(config, name, std::move(call), context);
    if (op == "TimeDistributed") return add_time_distributed(config, name, std::move(call), context);
    if (op == "RNN") return add_cell(layer, name, std::move(call), context);
    const KerasJson activation = config.value("activation", KerasJson());
    if (!activation.is_object() || !activation.at("config").is_object() || op.ends_with("RNN") ||
        op == "LSTM" || op == "GRU")
      return add_node(op, config, name, call, context);
    KerasJson linear = config;
    linear["activation"] = "linear";
    add_node(op, linear, name + "/linear", call, context);
    add_layer(activation, name, {{{kFirstArgument, {name + "/linear"}}}},
              wrapped(context, "activation", "activation"));
  }

  void add_model(const KerasJson& model, const std::string& name, Call& call, const Context& context) {
    const Names inputs = call.tensors[call.tensors.contains("inputs") ? "inputs" : kFirstArgument];
    if (inputs.empty()) refuse("the model '{}' is called without inputs", name);
    add_alias(name, read_model(model, name, inputs, context));
  }

  static Context wrapped(Context context, const std::string& attribute, const std::string& name) {
    context.place.group += "/" + attribute;
    context.owner += "/" + name;
    return context;
  }

  /// A layer that several models share is written in each, under one name and with one config. So are two
  /// layers that only look alike, which their saved weights tell apart.
  std::string owner_of(const KerasJson& layer, const std::string& name, const WeightPlace& place) {
    const KerasJson& config = layer.at("config");
    if (const auto known = owners_by_place_.find(place.group); known != owners_by_place_.end())
      return known->second;
    if (config.dump().find("_initializer") == std::string::npos && !config.contains("init_values"))
      return owners_by_place_[place.group] = name;
    const SavedWeights saved = weights_within(layer, place);
    std::vector<Owner>& namesakes = owners_[layer_name(layer)];
    for (const Owner& owner : namesakes) {
      if (owner.config != config || (saved && !saved->empty() && !same_values(*saved, *owner.saved)))
        continue;
      if (!saved && source_.notes.empty()) {
        source_.notes.push_back(
            fmt::format("layers with one name and one config, such as '{}', are taken to share their weights",
                        owner.name));
      }
      return owners_by_place_[place.group] = owner.name;
    }
    namesakes.push_back({name, config, saved});
    return owners_by_place_[place.group] = name;
  }

  SavedWeights weights_within(const KerasJson& layer, WeightPlace place) const {
    if (!file_.weights) return nullptr;
    if (op_of(layer) == "Bidirectional") place.group += "/forward_layer";
    if (op_of(layer) == "TimeDistributed") place.group += "/layer";
    return std::make_shared<std::vector<StoredTensor>>(file_.weights(place));
  }

  void add_node(const std::string& op, const KerasJson& config, const std::string& name, const Call& call,
                const Context& context) {
    SourceNode node{.name = name, .op = op, .owner = context.owner};
    add_attributes(config, "", node);
    add_attributes(call.constants, "", node);
    add_attributes({{"trainable", !context.frozen}, {"training", context.training}}, "", node);
    for (const auto& [key, names] : call.tensors) {
      for (const std::string& input : names) {
        node.attributes["tensors." + key].integers.push_back(std::ssize(node.inputs));
        node.inputs.push_back(input);
      }
    }
    if (file_.weights && !context.owner.empty() && !op.starts_with("ops.")) {
      SavedWeights& saved = saved_[context.owner];
      if (!saved) saved = std::make_shared<std::vector<StoredTensor>>(file_.weights(context.place));
      node.saved = saved;
    }
    source_.add(std::move(node));
  }

  void add_bidirectional(const KerasJson& config, const std::string& name, Call call,
                         const Context& context) {
    Names& inputs = call.tensors[kFirstArgument];
    if (inputs.size() > 1) call.tensors["initial_state"] = {inputs.begin() + 1, inputs.end()};
    inputs.resize(1);
    Call merge;
    for (const bool backward : {false, true}) {
      const std::string direction = backward ? "backward" : "forward";
      const bool is_given = backward && !config.value("backward_layer", KerasJson()).is_null();
      KerasJson layer = config.at(is_given ? "backward_layer" : "layer");
      KerasJson& own = layer.at("config");
      if (backward && !is_given) own["go_backwards"] = !own.value("go_backwards", false);
      own["zero_output_for_mask"] = merge.constants["return_sequences"] =
          own.value("return_sequences", false);
      Call half = call;
      if (const auto states = half.tensors.find("initial_state"); states != half.tensors.end()) {
        Names& all = states->second;
        const auto middle = all.begin() + std::ssize(all) / 2;
        all = backward ? Names(middle, all.end()) : Names(all.begin(), middle);
      }
      Context inner = wrapped(context, direction + "_layer", direction);
      inner.place.direction = backward ? WeightPlace::Direction::Backward : WeightPlace::Direction::Forward;
      const std::string node = name + "/" + direction;
      const bool is_lstm =
          (own.contains("cell") ? op_of(own.at("cell")) : op_of(layer)).find("LSTM") != std::string::npos;
      const int outputs = !own.value("return_state", false) ? 1 : is_lstm ? 3 : 2;
      for (int output = 0; output < outputs; ++output)
        merge.tensors[direction].push_back(output_of(node, output));
      add_layer(layer, node, std::move(half), inner);
    }
    merge.constants["merge_mode"] = config.value("merge_mode", KerasJson("concat"));
    add_node("Bidirectional", {{"dtype", config.value("dtype", KerasJson())}}, name, merge, {});
  }

  /// The layer sees the steps as further samples.
  void add_time_distributed(const KerasJson& config, const std::string& name, Call call,
                            const Context& context) {
    const KerasJson& layer = config.at("layer");
    const std::string inner = name + "/" + layer_name(layer);
    const KerasJson typed{{"dtype", config.value("dtype", KerasJson())}};
    add_node("TimeDistributed", typed, inner + "/steps", call, {});
    add_layer(layer, inner, {{{kFirstArgument, {inner + "/steps"}}}},
              wrapped(context, "layer", layer_name(layer)));
    call.tensors["results"] = {inner};
    add_node("TimeDistributed", typed, name, call, {});
  }

  /// RNN(LSTMCell()) is LSTM().
  void add_cell(KerasJson layer, const std::string& name, Call call, const Context& context) {
    KerasJson& config = layer.at("config");
    const KerasJson cell = config.at("cell");
    const std::string kind = op_of(cell);
    if (kind != "LSTMCell" && kind != "GRUCell" && kind != "SimpleRNNCell")
      return add_node(kind, config, name, call, {});
    config.erase("cell");
    config.update(cell.at("config"));
    layer["class_name"] = kind.substr(0, kind.find("Cell"));
    add_layer(layer, name, std::move(call), context);
  }

  void add_alias(const std::string& name, const Names& tensors) {
    source_.add({.name = name, .op = "Model", .inputs = tensors, .kind = SourceNode::Kind::Alias});
  }

  const KerasFile& file_;
  SourceGraph& source_;
  Index layer_calls_ = 0;
  std::map<std::string, int> taken_;  ///< How many nodes go by each name.
  std::map<std::string, std::vector<Owner>> owners_;
  std::map<std::string, std::string> owners_by_place_;
  std::map<std::string, SavedWeights> saved_;
};

}  // namespace

void read_keras_config(const KerasFile& file, SourceGraph& source) {
  try {
    const KerasJson model = KerasJson::parse(file.config);
    source.version =
        model.value("keras_version", file.version.empty() ? "3" : file.version).starts_with('3') ? 3 : 2;
    if (!is_model(model)) {
      refuse(
          "'{}' is a custom model, whose layers are joined by Python code that tilesim never runs; "
          "model.export() writes a SavedModel of it",
          model.at("class_name").get<std::string>());
    }
    source.outputs = ConfigReader(file, source).read_model(model, "", {}, {});
  } catch (const KerasJson::exception& error) {
    refuse("not what Keras's model.to_json() writes for a Sequential or Functional model, or truncated: {}",
           error.what());
  }
}

}  // namespace tilesim::frontends
