// The library's arrays, graphs and importer.
#include <cmath>

#include "base/overloaded.hpp"
#include "base/suggest.hpp"
#include "frontends/import/reach.hpp"
#include "frontends/npy.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/tensorflow/graph_def.hpp"
#include "frontends/tensorflow/tensorflow.hpp"
#include "sim/api/handles.hpp"
#include "sim/runtime/evaluate.hpp"
#include "sim/train/data_file.hpp"

namespace tilesim {
namespace {

using frontends::SourceNode;
using sim::Handles;

frontends::ElementType stored_type(Type type) {
  using enum frontends::ElementType::Kind;
  frontends::ElementType stored{
      std::array{Float32, Float16, BFloat16, Int32, Bool}.at(static_cast<int>(type))};
  stored.name = name_of(stored.dtype());
  return stored;
}

frontends::StoredTensor stored_array(const Array& array, Type type) {
  return frontends::StoredTensor::encode(stored_type(type),
                                         sim::from_array(array, stored_type(type).dtype()));
}

std::string unused_name(const frontends::SourceGraph& source, const std::string& stem) {
  std::string name = stem;
  for (std::size_t number = source.nodes().size(); source.find(name); ++number)
    name = fmt::format("{}_{}", stem, number);
  return name;
}

Op add_node(const std::shared_ptr<sim::GraphState>& graph, frontends::SourceNode node) {
  if (graph->dialect != &frontends::tensorflow_dialect())
    refuse("ops cannot be added to a graph from {}", graph->dialect->name);
  if (node.name.empty()) node.name = unused_name(graph->source, node.op);
  const std::string name = node.name;
  graph->source.add(std::move(node));
  return Handles::op(graph, name);
}

frontends::Attribute to_attribute(const Attributes::mapped_type& value) {
  return std::visit(Overloaded{[](bool flag) { return frontends::Attribute{{flag ? 1 : 0}}; },
                               [](int whole) {
                                 return frontends::Attribute{{whole}, {static_cast<double>(whole)}};
                               },
                               [](double number) { return frontends::Attribute{.numbers = {number}}; },
                               [](const std::string& text) { return frontends::Attribute{.texts = {text}}; },
                               [](const Shape& list) { return frontends::Attribute{list}; },
                               [](Type type) { return frontends::Attribute{.type = stored_type(type)}; }},
                    value);
}

Op binary_op(const std::string& type, const Op& a, const Op& b) { return a.graph().op(type, {a, b}); }

Graph imported_graph(frontends::SourceGraph source, const frontends::Dialect& dialect) {
  return Handles::graph(std::make_shared<sim::GraphState>(sim::GraphState{std::move(source), &dialect}));
}

Graph from_graph_def(const std::string& content, frontends::GraphDefFormat format, const std::string& path) {
  frontends::SourceGraph source = frontends::parse_graph_def(content, format, path);
  frontends::classify_nodes(source);
  return imported_graph(std::move(source), frontends::tensorflow_dialect());
}

}  // namespace

Array sim::to_array(const memory::HostTensor& tensor) {
  Array array{{tensor.shape.begin(), tensor.shape.end()},
              tensor.doubles(),
              is_float(tensor.dtype) ? Type::Float32 : Type::Int32};
  for (const Type type : {Type::Float16, Type::BFloat16, Type::Bool}) {
    if (stored_type(type).dtype() == tensor.dtype) array.type = type;
  }
  return array;
}

memory::HostTensor sim::from_array(const Array& array, memory::DType dtype) {
  const Dims shape = frontends::StoredTensor{.extents = array.shape}.shape();
  if (shape.product() != std::ssize(array.values))
    refuse("an array of the shape {} needs {} values, and has {}", to_string(shape), shape.product(),
           array.values.size());
  for (const double value : array.values) {
    if (!is_float(dtype) && (value != std::floor(value) || std::abs(value + 0.5) > 0x1p31))
      refuse("an array for {} holds {}", name_of(dtype), value);
  }
  return memory::HostTensor::from_doubles(dtype, shape, array.values);
}

Array read_array(const std::string& path) { return sim::to_array(sim::read_data_file(path).rows); }

Array from_npy(std::string_view content) { return sim::to_array(frontends::decode_npy(content)); }

std::string to_npy(const Array& array) {
  return frontends::encode_npy(sim::from_array(array, stored_type(array.type).dtype()));
}

Graph Op::graph() const { return Handles::graph(graph_); }

Shape Op::shape() const {
  compiler::Model model = frontends::import_model(
      graph_->source, *graph_->dialect,
      {.evaluate = sim::evaluate_constant, .shapes = graph_->shapes, .fetches = {name_}, .values = false});
  const Dims& shape = model.graph.get(name_).shape();
  return {shape.begin(), shape.end()};
}

void Op::fix_shape(const Shape& shape) const {
  const frontends::SourceNode& node = *graph_->source.producer(name_);
  if (node.kind != frontends::SourceNode::Kind::Input)
    refuse("'{}' is no placeholder, so its shape cannot be fixed", name_);
  graph_->shapes[node.name] = frontends::StoredTensor{.extents = shape}.shape();
}

Graph::Graph()
    : state_(
          std::make_shared<sim::GraphState>(sim::GraphState{.dialect = &frontends::tensorflow_dialect()})) {}

Op Graph::placeholder(const std::string& name, const Shape& shape, Type type) {
  return add_node(state_, {.name = name,
                           .op = "Placeholder",
                           .kind = frontends::SourceNode::Kind::Input,
                           .tensor = {stored_type(type), shape}});
}

Op Graph::constant(const Array& value, Type type) {
  return add_node(
      state_,
      {.op = "Const", .kind = frontends::SourceNode::Kind::Constant, .tensor = stored_array(value, type)});
}

Op Graph::variable(const std::string& name, const Array& initial_value, Type type) {
  return add_node(state_, {.name = name,
                           .op = "VariableV2",
                           .inputs = {constant(initial_value, type).name()},
                           .kind = frontends::SourceNode::Kind::Variable,
                           .tensor = {stored_type(type), initial_value.shape}});
}

Op Graph::op(const std::string& type, const std::vector<Op>& inputs, const Attributes& attributes,
             const std::string& name) {
  frontends::SourceNode node{
      .name = name,
      .op = type,
      .kind = type == "Identity" ? frontends::SourceNode::Kind::Alias : frontends::SourceNode::Kind::Op};
  if (node.kind == frontends::SourceNode::Kind::Op && state_->dialect->find(type) == nullptr) {
    const std::set<std::string> known = state_->dialect->supported_ops();
    refuse_unknown("op", type, {known.begin(), known.end()});
  }
  for (const Op& input : inputs) {
    if (Handles::state_of(input) != state_ || Handles::learning_rate_of(input) != 0)
      refuse("'{}' is no tensor of this graph", input.name());
    node.inputs.push_back(input.name());
  }
  for (const auto& [key, value] : attributes) node.attributes[key] = to_attribute(value);
  return add_node(state_, std::move(node));
}

Op Graph::initializer() {
  frontends::SourceNode all{.name = unused_name(state_->source, "init"), .op = "NoOp"};
  for (const frontends::SourceNode& node : state_->source.nodes()) {
    if (node.kind == frontends::SourceNode::Kind::Variable) all.initializes.push_back(node.name);
  }
  return add_node(state_, std::move(all));
}

Op Graph::get_op_handle(const std::string& name) const {
  state_->source.get(name);
  return Handles::op(state_, name);
}

Op operator+(const Op& a, const Op& b) { return binary_op("AddV2", a, b); }
Op operator-(const Op& a, const Op& b) { return binary_op("Sub", a, b); }
Op operator*(const Op& a, const Op& b) { return binary_op("Mul", a, b); }
Op operator/(const Op& a, const Op& b) { return binary_op("RealDiv", a, b); }
Op matmul(const Op& a, const Op& b) { return binary_op("BatchMatMulV2", a, b); }

void Importer::import_graph_def(const std::string& bytes) {
  graph_ = from_graph_def(bytes, frontends::GraphDefFormat::Binary, "");
}

void Importer::import_protobuf(const std::string& path) {
  graph_ = from_graph_def(frontends::read_graph_def_file(path), frontends::graph_def_format(path), path);
}

void Importer::import_onnx(const std::string& path) {
  graph_ = imported_graph(frontends::onnx_source_graph(path, {}), frontends::onnx_dialect());
}

std::vector<Op> Importer::get_op_handle(const std::vector<std::string>& names) const {
  std::vector<Op> ops;
  ops.reserve(names.size());
  for (const std::string& name : names) ops.push_back(get_op_handle(name));
  return ops;
}

std::vector<std::string> Importer::unimplemented_ops() const {
  const sim::GraphState& graph = *Handles::state_of(graph_);
  const std::vector<frontends::SourceNode>& nodes = graph.source.nodes();
  std::vector<int> initializers;
  for (int at = 0; at < std::ssize(nodes); ++at) {
    if (!nodes[at].initializes.empty()) initializers.push_back(at);
  }
  const std::vector<int> behind = frontends::needed_nodes(
      graph.source, initializers, [](int /*node*/, std::size_t /*position*/) { return true; },
      [](int /*node*/) { return false; });
  const std::set<int> setting_up(behind.begin(), behind.end());
  std::set<std::string> ops;
  for (int at = 0; at < std::ssize(nodes); ++at) {
    const frontends::SourceNode& node = nodes[at];
    const bool sets_up = node.op == "NoOp" || node.op == "VarIsInitializedOp" || setting_up.contains(at);
    if (node.kind == frontends::SourceNode::Kind::Op && !sets_up && graph.dialect->find(node.op) == nullptr)
      ops.insert(node.op);
  }
  return {ops.begin(), ops.end()};
}

SgdOptimizer::SgdOptimizer(double learning_rate) : learning_rate_(learning_rate) {
  if (!(learning_rate > 0) || std::isinf(learning_rate))
    refuse("a learning rate must be positive, not {}", learning_rate);
}

Op SgdOptimizer::minimize(const Op& cost) const {
  return Handles::op(Handles::state_of(cost), cost.name(), learning_rate_);
}

}  // namespace tilesim
