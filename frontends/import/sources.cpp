// The importer's inputs, constants and weights.
#include <cmath>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "base/words.hpp"
#include "frontends/import/importer.hpp"
#include "kernels/views/views.hpp"

namespace tilesim::frontends {
namespace {

using graph::Initializer;
using graph::Role;
using SourceKind = SourceNode::Kind;

/// Without values, external floats are read only if they are this few, and so might decide a shape.
constexpr Index kSmallTensorElements = 64;

/// For a weight whose file gives no value.
constexpr Initializer kUnsetWeight{Initializer::Kind::Uniform, 0, 0.05};

std::shared_ptr<const memory::HostTensor> given_value(const memory::HostTensor& value,
                                                      const memory::TensorType& type) {
  if (value.shape != type.shape)
    refuse("it has the shape {}, but --const gives {}", to_string(type.shape), to_string(value.shape));
  if (!is_float(type.dtype)) {
    for (const double number : value.doubles()) {
      if (number != std::floor(number)) refuse("it holds integers, but --const gives {}", number);
    }
  }
  return std::make_shared<memory::HostTensor>(value.as(type.dtype));
}

/// Graph files do not say which weights train, and a batch norm may be written out. These are the frameworks'
/// names.
bool is_moving_statistic(const std::string& name) {
  return std::ranges::any_of(std::array{"moving_mean", "moving_variance", "running_mean", "running_var"},
                             [&](const char* ending) { return name.find(ending) != std::string::npos; });
}

void transform_draw(Initializer& draw, Initialization::Step step, double operand) {
  const bool multiplies = step == Initialization::Step::Multiply;
  draw.a = multiplies ? draw.a * operand : draw.a + operand;
  if (multiplies) draw.b *= operand;
  if (!multiplies && draw.kind == Initializer::Kind::Uniform) draw.b += operand;
}

}  // namespace

void Importer::read_parameters() {
  std::vector<std::string>& names = model_.parameters;
  for (const SourceNode& node : source_.nodes()) {
    for (const std::string& symbol : node.tensor.symbols) {
      if (!symbol.empty() && symbol != "batch" && std::ranges::count(names, symbol) == 0)
        names.push_back(symbol);
    }
  }
  for (const auto& entry : options_.settings) {
    const std::string& key = entry.first;
    const std::string name = key.substr(key.find('.') + 1);
    if (!key.starts_with("layers.") && (!key.starts_with("model.") || name == "batch")) continue;
    if (key.starts_with("layers.") || std::ranges::count(names, name) == 0) {
      refuse(
          "--set {}: an imported model has no parameters but `batch`{}, and no layer arguments; --shape sets "
          "its sizes",
          key, names.empty() ? "" : " and its named dimensions (" + join(names) + ")");
    }
    symbols_[name] = at_place("--set " + key, [&] { return parse_integer(entry.second); });
    if (symbols_[name] < 0) refuse("--set {}: {} is negative", key, symbols_[name]);
    set_symbols_.insert(name);
  }
}

void Importer::read_given() {
  const auto given_for = [&](const std::string& name) -> Given* {
    const std::optional<Port> port = source_.find(name);
    if (!port || source_.nodes()[port->node].kind <= SourceKind::Alias) return nullptr;
    Given& given = given_[port->node];
    if (!given.name.empty() && given.name != name) refuse("'{}' and '{}' are one tensor", given.name, name);
    given.name = name;
    return &given;
  };
  for (const auto& [name, value] : options_.constants) {
    if (Given* given = given_for(name)) given->value = &value;
  }
  for (const std::string& name : keys_of(options_.feed_shapes)) {
    if (Given* given = given_for(name)) given->fed = true;
    if (source_.find(name) && given_for(name) == nullptr)
      refuse("cannot feed '{}', which is no input or weight", name);
  }
  std::vector<std::string> inputs;
  for (const SourceNode& node : source_.nodes()) {
    if (node.kind == SourceKind::Input) inputs.push_back(node.name);
  }
  for (const std::string& name : keys_of(options_.shapes)) {
    if (given_for(name) == nullptr || source_.producer(name)->kind != SourceKind::Input)
      at_place("--shape", [&] { refuse_unknown("input", name, inputs); });
  }
  // A dimension's name stands for one size in all inputs.
  for (const auto& entry : given_) {
    const SourceNode& node = source_.nodes()[entry.first];
    if (node.tensor.symbols.empty()) continue;
    const Dims shape = at_place(node.describe(), [&] { return input_shape(entry.first); });
    for (int axis = 0; axis < shape.size(); ++axis) symbols_.emplace(node.tensor.symbols[axis], shape[axis]);
  }
  symbols_.erase("");
}

Dims Importer::input_shape(int node) {
  const StoredTensor& stored = source_.nodes()[node].tensor;
  const bool is_given = given_.contains(node);
  const std::string name = is_given ? given_[node].name : source_.nodes()[node].name;
  if (stored.extents.size() > kMaxRank) refuse("a tensor may have at most {} axes", kMaxRank);
  Dims declared(stored.extents);
  if (stored.rank != StoredTensor::Rank::Known && is_given) {
    if (options_.shapes.contains(name)) return options_.shapes.at(name);
    if (given_[node].value != nullptr) return given_[node].value->shape;
    return shape_of_one_batch(options_.feed_shapes.at(name), model_.plan);
  }
  if (stored.rank == StoredTensor::Rank::Unknown)
    refuse("its shape is open; fix it with --feed, or as in --shape {}=8x224x224x3", name);
  std::vector<std::string> open;
  for (int axis = 0; axis < declared.size(); ++axis) {
    if (declared[axis] >= 0) continue;
    const std::string symbol = stored.symbols.empty() ? "" : stored.symbols[axis];
    const bool is_fixed = is_given ? set_symbols_.contains(symbol) : symbols_.contains(symbol);
    declared[axis] = is_fixed ? symbols_[symbol] : kOpenDimension;
    if (declared[axis] == kOpenDimension && !symbol.empty()) open.push_back("'" + symbol + "'");
  }
  if (options_.open_batch > 0 && !declared.empty() && declared[0] == kOpenDimension &&
      !options_.shapes.contains(name) && std::ranges::count(model_.parameters, "batch") == 0)
    model_.parameters.emplace_back("batch");
  return at_place(open.empty() || is_given ? "" : "dimension " + join(open),
                  [&] { return fix_input_shape(name, declared, options_, model_.plan); });
}

void Importer::declare_source(int node) {
  const SourceNode& from = source_.nodes()[node];
  const Given given = given_.contains(node) ? given_[node] : Given{};
  const memory::DType dtype = from.tensor.type.dtype();
  const bool is_input = from.kind == SourceKind::Input;
  const bool is_weight = from.kind >= SourceKind::Parameter || (!is_input && given.fed);
  Slot& slot = slots_[node];
  slot.cause = node;
  slot.declared = {.name = from.output_name(0),
                   .type = {dtype, is_input ? input_shape(node) : from.tensor.shape()},
                   .role = is_weight                            ? Role::Weight
                           : is_input && given.value == nullptr ? Role::Input
                                                                : Role::Constant,
                   .trainable = from.kind >= SourceKind::Parameter && is_float(dtype) && !is_narrow(dtype) &&
                                !is_moving_statistic(from.name)};
  slot.level = is_weight ? Level::Both : Level::Folded;
  if (given.value != nullptr) {
    slot.declared->value = given_value(*given.value, slot.declared->type);
  } else if (is_input || given.fed) {
    slot.level = Level::Run;
  } else if (from.kind == SourceKind::Variable) {
    slot.level = Level::Run;
    initialize_variable(node);
  } else {
    read_stored(node);
  }
  if (slot.declared->role == Role::Input) tensor({node}, main_);
}

void Importer::read_stored(int node) {
  const StoredTensor& stored = source_.nodes()[node].tensor;
  graph::TensorInfo& info = *slots_[node].declared;
  const Index elements = info.type.shape.product();
  const bool can_wait = !options_.values && info.role == Role::Weight;
  if (const std::optional<double> number = stored.uniform(); number && elements > 1) {
    info.initializer = Initializer::constant(*number);
  } else if (!stored.is_present()) {
    if (!can_wait) {
      refuse("its {} is missing{}",
             stored.external ? "external data '" + stored.external->location + "'" : "data",
             info.role == Role::Weight ? "; without values, the model still gives time and memory" : "");
    }
    info.initializer = kUnsetWeight;
    unset_weights_.push_back(info.name);
  } else if (can_wait && stored.external && elements > kSmallTensorElements) {
    info.initializer = kUnsetWeight;
  } else {
    StoredTensor::Decoded decoded = stored.decode();
    slots_[node].too_wide = decoded.too_wide;
    info.value = std::make_shared<memory::HostTensor>(std::move(decoded.value));
  }
}

void Importer::initialize_variable(int node) {
  const SourceNode& from = source_.nodes()[node];
  graph::TensorInfo& info = *slots_[node].declared;
  if (from.inputs.empty() && !from.initialization) {
    info.initializer = kUnsetWeight;
    unset_weights_.push_back(info.name);
  } else if (from.initialization) {
    info.initializer = from.initialization->draw;
    for (std::size_t step = 0; step < from.inputs.size(); ++step) {
      const memory::HostTensor& operand = known(resolve(from.inputs[step]));
      if (operand.elements() != 1) refuse("its initialiser scales or shifts a draw by more than one number");
      transform_draw(info.initializer, from.initialization->steps[step], operand.doubles().front());
    }
  } else if (const Port first = resolve(from.inputs[0]); type_of(first) != info.type) {
    refuse("it is {}, and its initialiser gives {}", to_string(info.type), to_string(type_of(first)));
  } else if (const std::optional<graph::TensorInfo>& stored = slots_[first.node].declared;
             stored && stored->role != Role::Input && !slots_[first.node].too_wide) {
    info.value = stored->value;
    info.initializer = stored->initializer;
  } else {
    info.value = std::make_shared<memory::HostTensor>(known(first));
  }
}

graph::Tensor Importer::add_source(int node, Workspace& workspace) {
  const graph::TensorInfo& declared = *slots_[node].declared;
  const bool in_model = &workspace == &main_;
  const Role role = in_model ? declared.role : Role::Constant;
  const memory::TensorType type{workspace.simulated(declared.type.dtype), declared.type.shape};
  if (role == Role::Constant && !declared.value && declared.initializer.kind == Initializer::Kind::Constant)
    return fill(workspace.graph, type, declared.initializer.a);

  const graph::Tensor tensor =
      workspace.graph.weight(declared.name, type, declared.initializer, declared.trainable);
  tensor.info().role = role;
  tensor.info().value = declared.value;
  if (role == Role::Input) tensor.info().layer = -1;
  if (role != Role::Constant && source_.nodes()[node].outputs.empty())
    name_tensor(tensor, declared.name + ":0");
  return tensor;
}

/// --const may also give the weight of a layer its value.
void Importer::set_constant_weights() {
  for (const auto& entry : options_.constants) {
    const std::optional<Port> port = source_.find(entry.first);
    if (port && given_.contains(port->node)) continue;
    at_place("--const " + entry.first, [&] {
      graph::TensorInfo& info = model_.graph.get(entry.first).info();
      if (info.role != Role::Weight) refuse("it is neither an input nor a weight");
      info.value = given_value(entry.second, info.type);
    });
  }
}

}  // namespace tilesim::frontends
