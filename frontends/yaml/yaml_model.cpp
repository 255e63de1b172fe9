#include "frontends/yaml/yaml_model.hpp"

#include <cctype>
#include <charconv>
#include <set>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "frontends/plan_keys.hpp"
#include "frontends/yaml/expand.hpp"
#include "frontends/yaml/model_file.hpp"
#include "graph/layer.hpp"
#include "kernels/attention/position.hpp"

namespace tilesim::frontends {
namespace {

[[noreturn]] void refuse_unknown_op(const std::string& op) {
  const std::vector<std::string> known = layer_kind_names();
  const std::string package = op.substr(0, op.find("::"));
  const auto is_of_package = [&](const std::string& name) { return name.starts_with(package + "::"); };
  if (package != op && std::ranges::none_of(known, is_of_package))
    refuse("unknown op '{}'; load the package {} with --op-package", op, package);
  refuse_unknown("op", op, known);
}

using graph::Argument;
using memory::DType;

Argument to_argument(const Field& value) {
  if (value.is_map()) value.reject("expected a word, a number or a list, found a map");
  Argument argument{.text = value.text, .place = value.place};
  if (value.is_text()) argument.kind = Argument::Kind::Text;
  if (value.is_list()) argument.kind = Argument::Kind::List;
  for (const Field& item : value.items) argument.items.push_back(to_argument(item));
  return argument;
}

bool is_open_dimension(const Field& extent) {
  if (extent.is_null()) return true;
  const std::string& text = extent.word();
  return text == "?" || text == "-1" || std::isalpha(static_cast<unsigned char>(text[0])) != 0;
}

Dims declared_shape(const Field& shape) {
  if (!shape.is_list()) shape.reject("expected a list of sizes, such as [8, 224, 224, 3]");
  if (shape.items.size() > kMaxRank) shape.reject(fmt::format("a tensor may have at most {} axes", kMaxRank));
  Dims declared;
  for (const Field& extent : shape.items) {
    const bool open = is_open_dimension(extent);
    if (!open && extent.integer() <= 0) shape.reject(fmt::format("the size {} is not positive", extent.text));
    declared.push_back(open ? kOpenDimension : extent.integer());
  }
  return declared;
}

/// Puts a file's inputs and flat layers into a model whose plan and training are already read.
class GraphFiller {
 public:
  GraphFiller(compiler::Model& model, const LoadOptions& options, const Field& default_dtype)
      : model_(model),
        graph_(model.graph),
        options_(options),
        dtype_(model.plan.dtype.value_or(DType::Float32)) {
    if (!default_dtype.is_null()) dtype_ = read_dtype(default_dtype);
    if (dtype_ == DType::Int8) {
      model.plan.quantised = !model.plan.dtype;
      dtype_ = model.plan.dtype.value_or(DType::Float16);
    }
    if (!memory::is_float(dtype_) || is_narrow(dtype_))
      default_dtype.reject("must be a float type; an input may name its own");
  }

  void add_input(const Field& input) {
    const Field* dtype = nullptr;
    const Field* requires_grad = nullptr;
    if (!input.is_list()) {
      input.allow_keys({"shape", "dtype", "requires_grad"});
      dtype = input.find("dtype");
      requires_grad = input.find("requires_grad");
    }
    const Dims declared = declared_shape(input.is_list() ? input : input.at("shape"));
    const DType element = dtype != nullptr ? read_dtype(*dtype) : dtype_;
    const bool trainable = requires_grad != nullptr && requires_grad->flag();
    if (trainable && !memory::is_float(element)) requires_grad->reject("only a float input has a gradient");
    at_place(fmt::format("{}: input '{}'", input.place, input.key), [&] {
      const Dims shape = fix_input_shape(input.key, declared, options_, model_.plan);
      if (const auto value = options_.constants.find(input.key); value != options_.constants.end()) {
        graph_.name(graph_.constant(value->second, element), input.key);
      } else {
        graph_.input(input.key, {element, shape}).info().trainable = trainable;
      }
    });
  }

  void add_layer(const FlatLayer& flat) {
    const graph::Layer& layer = flat.layer;
    const graph::LayerKind* kind = layer.op.empty() ? nullptr : graph::find_layer_kind(layer.op);
    const std::string place = fmt::format("{}: layer '{}'", layer.place, layer.name);
    if (!layer_names_.insert(layer.name).second || graph_.find(layer.name)) {
      refuse("{}: an input or an earlier layer has the same name", place);
    }
    const bool unknown = kind == nullptr && !layer.op.empty();
    if (unknown) {
      if (!options_.list_unsupported) at_place(place, [&] { refuse_unknown_op(layer.op); });
      ++model_.unsupported_ops[layer.op];
    }
    if (unknown || std::ranges::any_of(flat.inputs, [&](const auto& name) { return is_left_out(name); })) {
      left_out_.insert(layer.name);
    } else if (kind != nullptr) {
      graph::LayerSetting setting = setting_for(flat, *kind, place);
      graph::Layer row = layer;
      row.op = kind->name;
      graph_.begin_layer(std::move(row));
      at_place(place, [&] { graph::build_layer(graph_, *kind, std::move(setting)); });
    } else if (!gives_nothing(flat.inputs.front())) {
      at_place(place, [&] { graph_.name(graph_.get(flat.inputs.front()), layer.name); });
    }
  }

  void set_outputs(const std::vector<std::string>& names, const std::string& place) {
    for (const std::string& name : names) {
      if (is_left_out(name) || gives_nothing(name)) continue;
      at_place(place + ": outputs", [&] { graph_.get(name); });
      model_.outputs.push_back(name);
    }
    if (!left_out_.empty()) {
      model_.notes.emplace_back("the figures leave out the unsupported layers and all that depend on them");
    }
  }

 private:
  DType read_dtype(const Field& value) const {
    const std::string& word = value.word();
    const DType written = at_place(value.where(), [&] { return memory::parse_dtype(word); });
    return memory::is_float(written) ? model_.plan.dtype.value_or(written) : written;
  }

  bool is_left_out(const std::string& name) const {
    return left_out_.contains(name) || left_out_.contains(name.substr(0, name.find_last_of("/:")));
  }

  /// As after a `traffic` layer.
  bool gives_nothing(const std::string& name) const {
    return layer_names_.contains(name) && !graph_.find(name);
  }

  graph::LayerSetting setting_for(const FlatLayer& flat, const graph::LayerKind& kind,
                                  const std::string& place) {
    graph::LayerSetting setting{.name = flat.layer.name,
                                .dtype = dtype_,
                                .training = model_.training || !options_.loss.empty(),
                                .plan = &model_.plan,
                                .target = options_.target};
    if (flat.inputs_are_implied && flat.inputs.empty() && kind.least_inputs > 0) {
      refuse("{}: needs 'inputs', because the model does not have exactly one input", place);
    }
    if (!flat.inputs_are_implied || kind.least_inputs > 0) {
      for (const std::string& name : flat.inputs) {
        setting.inputs.push_back(at_place(place, [&] { return graph_.get(name); }));
      }
    }
    for (const Field& value : flat.arguments) {
      Argument& argument = setting.arguments[value.key] = to_argument(value);
      if (value.key == "dtype" && value.is_text()) argument.text = memory::name_of(read_dtype(value));
    }
    return setting;
  }

  compiler::Model& model_;
  graph::Graph& graph_;
  const LoadOptions& options_;
  DType dtype_;
  std::set<std::string> layer_names_;
  std::set<std::string> left_out_;
};

Field section_of(const Field& document, const std::string& key) {
  const Field* section = document.find(key);
  return section != nullptr ? *section : Field{.key = key, .place = document.place};
}

void check_shapes_name_inputs(const Field& inputs, const LoadOptions& options) {
  std::vector<std::string> names;
  for (const Field& input : inputs.entries()) names.push_back(input.key);
  for (const std::string& name : keys_of(options.shapes)) {
    if (inputs.find(name) == nullptr) at_place("--shape", [&] { refuse_unknown("input", name, names); });
  }
}

/// 0 if the parameter `tokens` is no count.
Index tokens_of(const Scope& scope) {
  const std::string text = scope.evaluate({Field::Kind::Text, "tokens", "$tokens"}).text;
  Index tokens = 0;
  std::from_chars(text.data(), text.data() + text.size(), tokens);
  return std::max<Index>(tokens, 0);
}

bool has_same_value(const Field& a, const Field& b) {
  return a.text == b.text && std::ranges::equal(a.items, b.items, has_same_value);
}

/// Stepwise, one program serves every position, which only attention layers are told.
void check_only_caches_read_context(const Field& document, std::vector<Field> given, const FlatModel& flat,
                                    const LoadOptions& options) {
  for (Field& value : given) {
    if (value.key == "context") value.text = std::to_string(value.integer() + 1);
  }
  Scope later;
  later.define_parameters(document.at("params"), given, document.place);
  const FlatModel other = expand_layers(document, later, settings_of(options.settings, "layers"), {});
  const auto is_alike = [](const FlatLayer& a, const FlatLayer& b) {
    return std::ranges::equal(a.arguments, b.arguments, [](const Field& x, const Field& y) {
      return x.key == "context" || has_same_value(x, y);
    });
  };
  const auto differing = std::ranges::mismatch(flat.layers, other.layers, is_alike).in1;
  if (differing == flat.layers.end()) return;
  refuse("{}: layer '{}' depends on $context; to choose tokens, only an attention layer's `context` may",
         differing->layer.place, differing->layer.name);
}

}  // namespace

compiler::Model load_yaml_model(const std::string& path, const LoadOptions& options) {
  return load_yaml_document(read_model_file(path), path, options);
}

compiler::Model load_yaml_document(const Field& document, const std::string& place,
                                   const LoadOptions& options) {
  Scope scope;
  std::vector<Field> given = settings_of(options.settings, "model");
  for (Field& value : given) value = scope.evaluate(value);
  const Field parameters = section_of(document, "params");
  if (options.batch && parameters.find("batch") != nullptr && !options.settings.contains("model.batch"))
    given.push_back({Field::Kind::Text, "batch", std::to_string(*options.batch), {}, "--batch"});
  scope.define_parameters(parameters, given, place + ": the model");
  const auto evaluated = [&](const std::string& key) { return scope.evaluate(section_of(document, key)); };

  compiler::Model model;
  if (const Field* name = document.find("name")) model.name = name->word();
  for (const Field& parameter : parameters.entries()) model.parameters.push_back(parameter.key);
  if (parameters.find("tokens") != nullptr) model.tokens = tokens_of(scope);
  const Field plan = evaluated("plan");
  const Field training = evaluated("training");
  model.plan = read_plan(options.settings, &plan);
  if (!options.inference) model.training = read_training(options.settings, options.loss, &training);
  Field loss{.key = "loss", .place = training.place};
  if (model.training) {
    loss.kind = Field::Kind::Text;
    loss.text = model.training->loss;
  }
  const FlatModel flat = expand_layers(document, scope, settings_of(options.settings, "layers"), loss);
  if (model.training) model.training->loss = flat.loss;

  GraphFiller filler(model, options, evaluated("dtype"));
  const Field inputs = evaluated("inputs");
  check_shapes_name_inputs(inputs, options);
  for (const Field& input : inputs.entries()) filler.add_input(input);
  if (options.stepwise_prompt > 0) {
    check_only_caches_read_context(document, given, flat, options);
    model.graph.input(kPositionInput, {DType::Int32, {1}});
  }
  for (const FlatLayer& layer : flat.layers) filler.add_layer(layer);
  filler.set_outputs(flat.outputs, section_of(document, "outputs").place);
  set_constant_weights(model.graph, options);
  return model;
}

}  // namespace tilesim::frontends
