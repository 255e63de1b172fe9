#include "frontends/tensorflow/graph_def.hpp"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <filesystem>

#include "base/file.hpp"
#include "base/suggest.hpp"
#include "frontends/tensorflow/event_file.hpp"
#include "frontends/tensorflow/protos.hpp"

namespace tilesim::frontends {
namespace {

/// From this version of GraphDef on, a placeholder's empty shape is a scalar's.
constexpr int kFirstVersionWithScalarPlaceholders = 22;
constexpr int kFirstReferenceType = 100;

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
  std::string text;
};

void parse_text(const std::string& content, graphdef::Graph& graph) {
  constexpr int kDeepestNesting = 100;
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDeepestNesting);
  parser.RecordErrorsTo(&error);
  if (!parser.ParseFromString(content, &graph))
    refuse("not a GraphDef in text form, or a truncated one: {}", error.text);
}

/// The last graph that was written, as TensorBoard shows.
std::string graph_in_events(const std::string& content) {
  std::string graph;
  const EventRecords records = event_records(content);
  for (const std::string_view record : records.whole) {
    graphdef::Event event;
    graphdef::MetaGraph meta;
    if (!event.ParseFromArray(record.data(), static_cast<int>(record.size())) ||
        !meta.ParseFromString(event.meta_graph_def()))
      refuse("a record of this event file is not an event");
    if (!meta.graph_def().empty()) graph = meta.graph_def();
    if (!event.graph_def().empty()) graph = event.graph_def();
  }
  if (graph.empty() && records.is_cut) refuse("this event file is truncated before its graph ends");
  if (graph.empty()) refuse("this event file holds no graph; pass the graph to the summary writer");
  return graph;
}

graphdef::Graph parse_graph(const std::string& content, GraphDefFormat format) {
  graphdef::Graph graph;
  if (format == GraphDefFormat::Text) {
    parse_text(content, graph);
  } else if (!graph.ParseFromString(format == GraphDefFormat::Events ? graph_in_events(content) : content)) {
    graph.Clear();
  }
  if (graph.node().empty() ||
      std::ranges::any_of(graph.node(), [](const auto& node) { return node.op().empty(); }))
    refuse(
        "not a GraphDef, or a truncated one; a SavedModel is given by its folder, and a text file is named "
        ".pbtxt");
  inline_calls(graph);
  return graph;
}

ElementType element_type(graphdef::DataType type) {
  static const std::map<int, std::string> kNames{
      {graphdef::DT_HALF, "float16"},   {graphdef::DT_BFLOAT16, "bfloat16"}, {graphdef::DT_FLOAT, "float32"},
      {graphdef::DT_DOUBLE, "float64"}, {graphdef::DT_INT32, "int32"},       {graphdef::DT_INT64, "int64"},
      {graphdef::DT_BOOL, "bool"},      {graphdef::DT_INT8, "int8"},         {graphdef::DT_UINT8, "uint8"},
      {graphdef::DT_INT16, "int16"},    {graphdef::DT_UINT16, "uint16"},     {graphdef::DT_UINT32, "uint32"},
      {graphdef::DT_UINT64, "uint64"}};
  const auto found = kNames.find(type % kFirstReferenceType);
  return {ElementType::named(found == kNames.end() ? "" : found->second).kind, graphdef::DataType_Name(type)};
}

StoredTensor declared_shape(const graphdef::Shape& shape) {
  StoredTensor tensor;
  for (const graphdef::Shape::Dim& dim : shape.dim()) tensor.extents.push_back(dim.size());
  if (shape.unknown_rank()) tensor.rank = StoredTensor::Rank::Unknown;
  return tensor;
}

StoredTensor take_graph_def_tensor(graphdef::Tensor& proto) {
  StoredTensor tensor = declared_shape(proto.tensor_shape());
  tensor.type = element_type(proto.dtype());
  tensor.bytes = std::move(*proto.mutable_tensor_content());
  if (!tensor.bytes.empty()) return tensor;
  tensor.repeats_last = true;
  tensor.append<float>(proto.float_val());
  tensor.append<double>(proto.double_val());
  tensor.append_listed(proto.half_val());
  tensor.append_listed(proto.int_val());
  tensor.append_listed(proto.int64_val());
  tensor.append_listed(proto.uint32_val());
  tensor.append_listed(proto.uint64_val());
  tensor.append_listed(proto.bool_val());
  // The field of another type.
  if (tensor.type.kind != ElementType::Kind::Other && std::ssize(tensor.bytes) % tensor.type.bytes() != 0)
    tensor.repeats_last = false;
  return tensor;
}

Attribute take_graph_def_attribute(graphdef::Attribute& proto, int version) {
  const graphdef::Attribute::List& list = proto.list();
  Attribute attribute{{list.i().begin(), list.i().end()},
                      {list.f().begin(), list.f().end()},
                      {list.s().begin(), list.s().end()}};
  if (proto.has_i()) attribute.integers = {proto.i()};
  if (proto.has_b()) attribute.integers = {proto.b() ? 1 : 0};
  if (proto.has_f()) attribute.numbers = {proto.f()};
  if (proto.has_s()) attribute.texts = {proto.s()};
  if (proto.has_type()) attribute.type = element_type(proto.type());
  if (proto.has_tensor()) attribute.tensor = take_graph_def_tensor(*proto.mutable_tensor());
  if (proto.has_shape()) {
    attribute.tensor = declared_shape(proto.shape());
    if (version < kFirstVersionWithScalarPlaceholders && proto.shape().dim().empty() &&
        !proto.shape().unknown_rank())
      attribute.tensor->rank = StoredTensor::Rank::ScalarOrUnknown;
  }
  return attribute;
}

SourceNode take_graph_def_node(graphdef::Node& proto, int version) {
  SourceNode node{proto.name(), proto.op()};
  for (const std::string& input : proto.input()) {
    const bool is_control = input.starts_with('^');
    (is_control ? node.after : node.inputs).push_back(input.substr(is_control ? 1 : 0));
  }
  for (graphdef::Node::NamedAttribute& attribute : *proto.mutable_attr()) {
    // Those with an underscore are the runtime's notes on placement and shapes.
    if (!attribute.key().starts_with('_'))
      node.attributes[attribute.key()] = take_graph_def_attribute(*attribute.mutable_value(), version);
  }
  return node;
}

graphdef::DataType declared_type(const graphdef::Node& node) {
  const graphdef::Attribute* dtype = find_attribute(node, "dtype");
  if (dtype == nullptr) refuse("the node '{}' has no dtype", node.name());
  return dtype->type();
}

void make_constant(graphdef::Node& node, const memory::HostTensor& value) {
  const graphdef::DataType type = declared_type(node);
  node.set_op("Const");
  node.clear_input();
  node.clear_attr();
  add_attribute(node, "dtype").set_type(type);
  graphdef::Tensor& tensor = *add_attribute(node, "value").mutable_tensor();
  tensor.set_dtype(type);
  for (const Index extent : value.shape) tensor.mutable_tensor_shape()->add_dim()->set_size(extent);
  tensor.set_tensor_content(StoredTensor::encode(element_type(type), value).bytes);
}

void make_identity(graphdef::Node& node) {
  const graphdef::DataType type = declared_type(node);
  node.set_op("Identity");
  node.clear_attr();
  add_attribute(node, "T").set_type(type);
}

/// A lookup in a resource becomes one in a tensor, whose axis is an input.
void make_gather(graphdef::Node& node, graphdef::Graph& graph) {
  graphdef::Node& axis = *graph.add_node();
  axis.set_name(node.name() + "/frozen_axis");
  add_attribute(axis, "dtype").set_type(graphdef::DT_INT32);
  make_constant(axis, memory::HostTensor::zeros(memory::DType::Int32, {}));
  const graphdef::Node old = node;
  node.set_op("GatherV2");
  node.add_input(axis.name());
  std::rotate(node.mutable_input()->begin() + std::min(2, old.input_size()), node.mutable_input()->end() - 1,
              node.mutable_input()->end());
  node.clear_attr();
  add_attribute(node, "Tparams").set_type(declared_type(old));
  add_attribute(node, "Taxis").set_type(graphdef::DT_INT32);
  for (const graphdef::Node::NamedAttribute& attribute : old.attr()) {
    if (attribute.key() == "Tindices") *node.add_attr() = attribute;
  }
}

std::string serialised(const graphdef::Graph& graph) {
  if (!std::in_range<int>(graph.ByteSizeLong()))
    refuse("with its weights, the graph is larger than a GraphDef's 2 GiB");
  return graph.SerializeAsString();
}

/// Control inputs and colocations may name nodes that are gone.
void drop_references(graphdef::Node& node, const std::set<std::string>& kept) {
  auto& inputs = *node.mutable_input();
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [&](const std::string& input) {
                                return input.starts_with('^') && !kept.contains(input.substr(1));
                              }),
               inputs.end());
  auto& attributes = *node.mutable_attr();
  attributes.erase(std::remove_if(attributes.begin(), attributes.end(),
                                  [](const auto& named) {
                                    return named.key() == "_class" || named.key() == "_gradient_op_type";
                                  }),
                   attributes.end());
}

}  // namespace

const graphdef::Attribute* find_attribute(const graphdef::Node& node, const std::string& key) {
  const auto found = std::ranges::find(node.attr(), key, &graphdef::Node::NamedAttribute::key);
  return found == node.attr().end() ? nullptr : &found->value();
}

graphdef::Attribute& add_attribute(graphdef::Node& node, const std::string& key) {
  graphdef::Node::NamedAttribute& attribute = *node.add_attr();
  attribute.set_key(key);
  return *attribute.mutable_value();
}

GraphDefFormat graph_def_format(const std::string& path) {
  std::error_code missing;
  if (std::filesystem::path(path).filename() == "saved_model.pb" ||
      std::filesystem::exists(path + "/saved_model.pb", missing))
    return GraphDefFormat::SavedModel;
  const std::string name = fold_spelling(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".pbtxt")) return GraphDefFormat::Text;
  return name.starts_with("events.out.tfevents") ? GraphDefFormat::Events : GraphDefFormat::Binary;
}

std::string read_graph_def_file(const std::string& path) {
  if (graph_def_format(path) == GraphDefFormat::SavedModel)
    return at_place(path, [&] { return serialised(read_saved_model(path)); });
  return (graph_def_format(path) == GraphDefFormat::Text ? read_text_file : read_file)(path, 2 * kGiB - 1);
}

SourceGraph parse_graph_def(const std::string& content, GraphDefFormat format, const std::string& path) {
  return at_place(path, [&] {
    graphdef::Graph graph = parse_graph(content, format);
    SourceGraph source;
    source.path = path;
    for (graphdef::Node& node : *graph.mutable_node())
      source.add(take_graph_def_node(node, graph.versions().producer()));
    return source;
  });
}

std::string rewrite_graph_def(const std::string& content, GraphDefFormat format, const Freezing& freezing) {
  graphdef::Graph graph = parse_graph(content, format);
  google::protobuf::RepeatedPtrField<graphdef::Node> nodes;
  nodes.Swap(graph.mutable_node());
  for (graphdef::Node& node : nodes) {
    if (!freezing.kept.contains(node.name())) continue;
    drop_references(node, freezing.kept);
    if (freezing.constants.contains(node.name())) make_constant(node, freezing.constants.at(node.name()));
    if (node.op() == "ReadVariableOp") make_identity(node);
    if (node.op() == "ResourceGather") make_gather(node, graph);
    *graph.add_node() = std::move(node);
  }
  return serialised(graph);
}

}  // namespace tilesim::frontends
