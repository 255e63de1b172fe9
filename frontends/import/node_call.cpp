#include "frontends/import/node_call.hpp"

#include <cmath>

#include "base/words.hpp"
#include "frontends/import/importer.hpp"

namespace tilesim::frontends {
namespace {

using graph::Argument;

/// Longer than any list of sizes or axes.
constexpr Index kMostKnownElements = Index{1} << 20;

std::vector<Index> whole_numbers(const std::vector<double>& numbers, int position) {
  std::vector<Index> values;
  for (const double number : numbers) {
    if (number != std::floor(number) || std::abs(number) > 0x1p31)
      refuse("input {} must hold whole numbers within int32, and holds {}", position, number);
    values.push_back(static_cast<Index>(number));
  }
  return values;
}

template <typename Value>
Value only(const std::vector<Value>& values, const std::string& what) {
  if (values.size() != 1) refuse("{} must be one value of the type that the op takes", what);
  return values.front();
}

std::string attribute_called(const std::string& key) { return fmt::format("the attribute '{}'", key); }

std::string written(const Argument& argument) {
  if (argument.kind != Argument::Kind::List) return argument.text;
  std::vector<std::string> items;
  for (const Argument& item : argument.items) items.push_back(written(item));
  return "[" + join(items) + "]";
}

Dims channels_last_order(int rank) { return Dims::iota(rank).erased(1).joined({1}); }

}  // namespace

NodeCall::NodeCall(Importer& importer, int node, Workspace& workspace)
    : importer_(importer), position_(node), node_(importer.source().nodes()[node]), workspace_(workspace) {}

graph::Graph& NodeCall::graph() const { return workspace_.graph; }
const graph::PlanOptions& NodeCall::plan() const { return importer_.model().plan; }
Index NodeCall::version() const { return importer_.source().version; }
bool NodeCall::is_training() const { return importer_.is_training(); }
bool NodeCall::uses_output(int output) const { return importer_.is_used({position_, output}); }

void NodeCall::note(const std::string& text) const {
  std::vector<std::string>& notes = importer_.model().notes;
  if (std::ranges::find(notes, text) == notes.end()) notes.push_back(text);
}

bool NodeCall::has_input(int position) const {
  return position >= 0 && position < input_count() && !node_.inputs[position].empty();
}

Port NodeCall::port(int position) {
  if (!has_input(position)) refuse("its input {} is missing", std::max(position, 0));
  read_inputs_.insert(position);
  return importer_.resolve(node_.inputs[position]);
}

Tensor NodeCall::input(int position) { return importer_.tensor(port(position), workspace_); }
Tensor NodeCall::optional_input(int position) { return has_input(position) ? input(position) : Tensor{}; }

Tensors NodeCall::inputs(int first, int spare) {
  Tensors tensors{input(first)};
  for (int position = first + 1; position < input_count() - spare; ++position)
    tensors.push_back(input(position));
  return tensors;
}

Tensor NodeCall::statistic(int position) {
  const Tensor tensor = input(position);
  tensor.info().trainable = false;
  return tensor;
}

Dims NodeCall::input_shape(int position) { return importer_.type_of(port(position)).shape; }
DType NodeCall::input_dtype(int position) { return simulated(importer_.type_of(port(position)).dtype); }
bool NodeCall::is_known(int position) { return importer_.is_known(port(position)); }

std::vector<double> NodeCall::known_numbers(int position) {
  if (input_shape(position).product() > kMostKnownElements)
    refuse("input {} is too large, with the shape {}", position, to_string(input_shape(position)));
  return importer_.known(port(position)).doubles();
}

double NodeCall::known_number(int position) {
  return only(known_numbers(position), fmt::format("input {}", position));
}

std::vector<Index> NodeCall::known_list(int position) {
  return whole_numbers(known_numbers(position), position);
}

Index NodeCall::known_integer(int position) {
  return only(known_list(position), fmt::format("input {}", position));
}

std::vector<Index> NodeCall::known_bounds(int position) {
  return whole_numbers(importer_.known(port(position), true).doubles(), position);
}

const Attribute& NodeCall::attribute(const std::string& key) {
  if (!has(key)) refuse("{} is missing", attribute_called(key));
  read_attributes_.insert(key);
  return node_.attributes.at(key);
}

Index NodeCall::integer(const std::string& key, std::optional<Index> fallback) {
  return !has(key) && fallback ? *fallback : only(attribute(key).integers, attribute_called(key));
}

bool NodeCall::flag(const std::string& key, bool fallback) {
  const Index value = integer(key, fallback ? 1 : 0);
  if (value != 0 && value != 1) reject(key);
  return value == 1;
}

double NodeCall::number(const std::string& key, std::optional<double> fallback) {
  return !has(key) && fallback ? *fallback : only(attribute(key).numbers, attribute_called(key));
}

std::string NodeCall::text(const std::string& key, const std::optional<std::string>& fallback) {
  return !has(key) && fallback ? *fallback : only(attribute(key).texts, attribute_called(key));
}

Dims NodeCall::dims(const std::string& key, const std::optional<Dims>& fallback) {
  if (!has(key) && fallback) return *fallback;
  const Attribute& given = attribute(key);
  if (std::max(given.numbers.size(), given.texts.size()) > given.integers.size()) reject(key);
  return given.integers.empty() && fallback ? *fallback : Dims(given.integers);
}

int NodeCall::choice(const std::string& key, const std::vector<std::string>& choices) {
  const std::string value = text(key, choices.front());
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    unsupported(fmt::format("{} is '{}', which is not implemented; {} are", attribute_called(key), value,
                            join(choices)));
  return static_cast<int>(found - choices.begin());
}

Argument NodeCall::argument(const std::string& key) {
  const Attribute& given = attribute(key);
  if (given.argument) return *given.argument;
  std::vector<Argument> items;
  for (const Index value : given.integers) items.push_back(Argument::of(std::to_string(value)));
  for (const double value : given.numbers) items.push_back(Argument::of(fmt::format("{}", value)));
  for (const std::string& value : given.texts) items.push_back(Argument::of(value));
  return items.size() == 1 ? items.front() : Argument::of(std::move(items));
}

void NodeCall::skip(std::string_view keys) {
  for (const std::string& key : split(keys, ' ')) read_attributes_.insert(key);
}

void NodeCall::reject(const std::string& key) {
  if (!has(key)) refuse("{} is missing", attribute_called(key));
  unsupported(
      fmt::format("{} is not implemented with the value {}", attribute_called(key), written(argument(key))));
}

DType NodeCall::simulated(DType dtype) const { return workspace_.simulated(dtype); }

Tensor NodeCall::constant(const std::vector<double>& values, const Dims& shape, DType dtype) const {
  return graph().constant(
      memory::HostTensor::from_doubles(is_float(dtype) ? DType::Float32 : dtype, shape, values), dtype);
}

Tensor NodeCall::integers(const std::vector<Index>& values, const Dims& shape) const {
  for (const Index value : values) {
    if (!std::in_range<std::int32_t>(value))
      refuse("it gives {}, and integers are simulated as int32", value);
  }
  return constant({values.begin(), values.end()}, shape, DType::Int32);
}

bool NodeCall::lies_channels_last(Tensor x) const { return workspace_.channels_last.contains(x.id); }

Tensor NodeCall::channels_last(Tensor x) {
  if (x.rank() < 2) refuse("the shape {} has no axis of channels", to_string(x.shape()));
  return lies_channels_last(x) ? workspace_.channels_last.at(x.id)
                               : transpose(x, channels_last_order(x.rank()));
}

Tensor NodeCall::channels_first(Tensor x) {
  const Tensor first = transpose(x, inverse_permutation(channels_last_order(x.rank())));
  if (first != x) workspace_.channels_last[first.id] = x;
  return first;
}

Tensors NodeCall::build_layer(const std::string& kind, const Tensors& inputs,
                              std::map<std::string, Argument> arguments, DType dtype) {
  const graph::LayerKind* found = graph::find_layer_kind(kind);
  if (found == nullptr) refuse("there is no op '{}'", kind);
  graph::LayerSetting setting{node_.owner.empty() ? node_.name : node_.owner,
                              inputs,
                              std::move(arguments),
                              simulated(dtype),
                              is_training(),
                              &importer_.model().plan,
                              importer_.options().target};
  if (node_.owner.empty()) return graph::build_layer(graph(), *found, std::move(setting));
  // The results do not take the owner's name.
  if (std::ssize(inputs) < found->least_inputs || std::ssize(inputs) > found->most_inputs)
    refuse("it cannot take {} inputs", inputs.size());
  return found->build({graph(), *found, std::move(setting)});
}

Tensor NodeCall::mask_of(int position) {
  const Port from = port(position);
  const auto found = workspace_.masks.find({from.node, from.output});
  return found == workspace_.masks.end() ? Tensor{} : found->second;
}

void NodeCall::set_mask(int output, Tensor mask) { workspace_.masks[{position_, output}] = mask; }

void NodeCall::refuse_unread(const std::set<std::string>& inert_attributes) {
  for (const auto& [key, value] : node_.attributes) {
    // Types that go unread only repeat those of the inputs.
    if (!read_attributes_.contains(key) && !inert_attributes.contains(key) && !value.type) reject(key);
  }
  for (int position = 0; position < input_count(); ++position) {
    if (has_input(position) && !read_inputs_.contains(position))
      unsupported(fmt::format("its input {} ('{}') is not implemented", position, node_.inputs[position]));
  }
}

}  // namespace tilesim::frontends
