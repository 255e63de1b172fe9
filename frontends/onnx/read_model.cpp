// The only file that sees ONNX's protobuf classes.
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include "base/file.hpp"
#include "frontends/onnx/onnx.hpp"

namespace tilesim::frontends {
namespace {

using OnnxKind = SourceNode::Kind;

/// Protobuf's own limit. A larger model keeps its weights in external data.
constexpr Bytes kLargestOnnxFile = 2 * kGiB - 1;

bool is_standard_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

ExternalData external_data(const onnx::TensorProto& proto, const std::string& folder) {
  ExternalData data{folder};
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") data.location = entry.value();
    if (entry.key() == "offset") data.offset = entry.value();
    if (entry.key() == "length") data.length = entry.value();
  }
  return data;
}

StoredTensor take_tensor(onnx::TensorProto& proto, const std::string& folder) {
  StoredTensor tensor{.type = onnx_element_type(proto.data_type()),
                      .extents = {proto.dims().begin(), proto.dims().end()},
                      .bytes = std::move(*proto.mutable_raw_data())};
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) tensor.external = external_data(proto, folder);
  tensor.append<float>(proto.float_data());
  tensor.append<double>(proto.double_data());
  tensor.append_listed(proto.int32_data());
  tensor.append_listed(proto.int64_data());
  tensor.append_listed(proto.uint64_data());
  return tensor;
}

Attribute take_attribute(onnx::AttributeProto& proto, const std::string& folder) {
  Attribute attribute{{proto.ints().begin(), proto.ints().end()},
                      {proto.floats().begin(), proto.floats().end()},
                      {proto.strings().begin(), proto.strings().end()}};
  if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) attribute.integers = {proto.i()};
  if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) attribute.numbers = {proto.f()};
  if (proto.has_s() || proto.type() == onnx::AttributeProto::STRING) attribute.texts = {proto.s()};
  if (proto.has_t()) attribute.tensor = take_tensor(*proto.mutable_t(), folder);
  return attribute;
}

StoredTensor constant_value(const std::string& key, Attribute value) {
  if (value.tensor) return std::move(*value.tensor);
  if (!key.starts_with("value_int") && !key.starts_with("value_float")) return {.type = {.name = key}};
  StoredTensor tensor{
      onnx_element_type(key.starts_with("value_int") ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT)};
  tensor.append<Index>(value.integers);
  tensor.append<float>(value.numbers);
  if (key.ends_with('s')) tensor.extents = {std::ssize(value.integers) + std::ssize(value.numbers)};
  return tensor;
}

SourceNode take_node_names(const onnx::NodeProto& proto) {
  SourceNode node{
      proto.name(),
      is_standard_domain(proto.domain()) ? proto.op_type() : proto.domain() + "::" + proto.op_type(),
      {proto.input().begin(), proto.input().end()},
      {proto.output().begin(), proto.output().end()}};
  if (node.outputs.empty()) node.outputs.emplace_back();
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  return node;
}

SourceNode take_node(onnx::NodeProto& proto, SourceNode node, const std::string& folder) {
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute())
    node.attributes[attribute.name()] = take_attribute(attribute, folder);
  if (node.op == "Identity") node.kind = OnnxKind::Alias;
  if (node.op == "Constant") node.kind = OnnxKind::Constant;
  if (node.op == "Constant" && node.attributes.size() == 1)
    node.tensor = constant_value(node.attributes.begin()->first, std::move(node.attributes.begin()->second));
  return node;
}

SourceNode input_node(const onnx::ValueInfoProto& proto) {
  SourceNode node{.name = proto.name(), .op = "Input", .outputs = {proto.name()}, .kind = OnnxKind::Input};
  const onnx::TypeProto::Tensor& type = proto.type().tensor_type();
  node.tensor.type = onnx_element_type(type.elem_type());
  if (!proto.type().has_tensor_type()) node.tensor.type.name = "sequence, map or optional";
  if (!type.has_shape()) node.tensor.rank = StoredTensor::Rank::Unknown;
  for (const onnx::TensorShapeProto::Dimension& dimension : type.shape().dim()) {
    node.tensor.extents.push_back(dimension.has_dim_value() ? dimension.dim_value() : kOpenDimension);
    node.tensor.symbols.push_back(dimension.dim_param());
  }
  return node;
}

SourceNode initializer_node(onnx::TensorProto& proto, const std::string& folder) {
  SourceNode node{.name = proto.name(),
                  .op = "Initializer",
                  .outputs = {proto.name()},
                  .tensor = take_tensor(proto, folder)};
  node.kind = node.tensor.could_be_weight() ? OnnxKind::Parameter : OnnxKind::Constant;
  return node;
}

/// The text of a field that is newer than the library's schema.
std::vector<std::string> newer_field(const google::protobuf::UnknownFieldSet& fields, int number) {
  std::vector<std::string> values;
  for (int at = 0; at < fields.field_count(); ++at) {
    const google::protobuf::UnknownField& field = fields.field(at);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  }
  return values;
}

/// Writes out the bodies of local functions and both branches of each If.
class OnnxReader {
 public:
  OnnxReader(const onnx::ModelProto& model, SourceGraph& source)
      : source_(source), folder_(source.path.substr(0, source.path.rfind('/') + 1) + ".") {
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{function.domain(), function.name(),
                  newer_field(function.unknown_fields(), kFunctionOverload)}] = &function;
  }

  /// The names of one graph or one call.
  struct Scope {
    std::string prefix;
    const Scope* outer = nullptr;  ///< Of a branch, the graph around it.
    int depth = 0;
    std::map<std::string, std::string> names;
    std::map<std::string, onnx::AttributeProto> attributes;

    std::string define(const std::string& name) {
      return name.empty() || prefix.empty() ? name : names[name] = prefix + name;
    }
    std::string find(const std::string& name) const {
      if (const auto found = names.find(name); found != names.end()) return found->second;
      return outer != nullptr ? outer->find(name) : name.empty() ? name : prefix + name;
    }
  };

  void add_graph(onnx::GraphProto& graph, Scope& scope) {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      tensor.set_name(scope.define(tensor.name()));
      source_.add(initializer_node(tensor, folder_));
    }
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (scope.depth == 0 && !source_.find(input.name())) source_.add(input_node(input));
    }
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer())
      source_.add({.name = scope.define(sparse.values().name()), .op = "SparseInitializer"});
    for (onnx::NodeProto& node : *graph.mutable_node()) add_node(node, scope);
  }

 private:
  static constexpr int kNodeOverload = 8;
  static constexpr int kDefaultAttributes = 11;
  static constexpr int kFunctionOverload = 13;

  static void resolve_attributes(onnx::NodeProto& node, const Scope& scope) {
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
    written.Swap(node.mutable_attribute());
    for (onnx::AttributeProto& attribute : written) {
      const std::string name = attribute.name();
      if (!attribute.ref_attr_name().empty()) {
        const auto given = scope.attributes.find(attribute.ref_attr_name());
        if (given == scope.attributes.end()) continue;
        attribute = given->second;
        attribute.set_name(name);
      }
      *node.add_attribute() = std::move(attribute);
    }
  }

  void add_node(onnx::NodeProto& node, Scope& scope) {
    resolve_attributes(node, scope);
    for (std::string& input : *node.mutable_input()) input = scope.find(input);
    for (std::string& output : *node.mutable_output()) output = scope.define(output);
    if (!node.name().empty()) node.set_name(scope.prefix + node.name());
    if (scope.depth > 0) written_bytes_ += static_cast<Bytes>(node.ByteSizeLong());
    if (scope.depth > kDeepestCall || ++written_nodes_ > kMostSourceNodes ||
        written_bytes_ > kLargestOnnxFile) {
      refuse("with its functions written out, a graph may have at most {} nodes, {} levels and 2 GiB",
             kMostSourceNodes, kDeepestCall);
    }
    const auto function =
        functions_.find({node.domain(), node.op_type(), newer_field(node.unknown_fields(), kNodeOverload)});
    SourceNode own = take_node_names(node);
    if (function != functions_.end() && onnx_dialect().find(own.op) == nullptr)
      return add_call(node, own, *function->second, scope);
    if (own.op == "If") return add_branches(node, own, scope);
    source_.add(take_node(node, std::move(own), folder_));
  }

  /// Names need not be unique, and those of outputs are.
  std::string prefix_for(const SourceNode& node) {
    return (prefixes_.insert(node.name).second ? node.name : node.name + "/" + node.outputs[0]) + "/";
  }

  void add_call(const onnx::NodeProto& node, const SourceNode& call, const onnx::FunctionProto& function,
                const Scope& scope) {
    if (node.input_size() > function.input_size() || node.output_size() > function.output_size())
      refuse("{} has more inputs or outputs than its function", call.describe());
    Scope body{.prefix = prefix_for(call), .depth = scope.depth + 1};
    for (int at = 0; at < function.input_size(); ++at)
      body.names[function.input(at)] = at < node.input_size() ? node.input(at) : "";
    for (const std::string& text : newer_field(function.unknown_fields(), kDefaultAttributes)) {
      onnx::AttributeProto usual;
      if (usual.ParseFromString(text)) body.attributes[usual.name()] = usual;
    }
    for (const onnx::AttributeProto& attribute : node.attribute())
      body.attributes[attribute.name()] = attribute;
    for (const onnx::OperatorSetIdProto& opset : function.opset_import()) {
      if (source_.version == 0 && is_standard_domain(opset.domain())) source_.version = opset.version();
    }
    for (onnx::NodeProto inner : function.node()) add_node(inner, body);
    for (int at = 0; at < node.output_size(); ++at) {
      if (!node.output(at).empty())
        source_.add({node.output(at),
                     call.op,
                     {body.find(function.output(at))},
                     {node.output(at)},
                     {},
                     {},
                     OnnxKind::Alias});
    }
  }

  void add_branches(onnx::NodeProto& node, const SourceNode& choice, const Scope& scope) {
    if (choice.inputs.size() != 1 || choice.inputs[0].empty())
      refuse("{} has no condition", choice.describe());
    std::vector inputs(node.output_size(), choice.inputs);
    const std::string prefix = prefix_for(choice);
    for (const std::string key : {"then_branch", "else_branch"}) {
      const auto branch = std::ranges::find(*node.mutable_attribute(), key, &onnx::AttributeProto::name);
      if (branch == node.mutable_attribute()->end() || branch->g().output_size() != node.output_size())
        refuse("{} has no {} with a result for each output", choice.describe(), key);
      Scope inner{prefix + key + "/", &scope, scope.depth + 1, {}, scope.attributes};
      add_graph(*branch->mutable_g(), inner);
      for (int at = 0; at < node.output_size(); ++at)
        inputs[at].push_back(inner.find(branch->g().output(at).name()));
    }
    for (int at = 0; at < node.output_size(); ++at) {
      if (!node.output(at).empty())
        source_.add({node.output(at), "If", inputs[at], {node.output(at)}, {}, {}, OnnxKind::Choice});
    }
  }

  SourceGraph& source_;
  std::string folder_;
  std::map<std::tuple<std::string, std::string, std::vector<std::string>>, const onnx::FunctionProto*>
      functions_;
  std::set<std::string> prefixes_;
  std::size_t written_nodes_ = 0;
  Bytes written_bytes_ = 0;
};

}  // namespace

SourceGraph read_onnx_model(const std::string& path) {
  onnx::ModelProto model;
  if (!model.ParseFromString(read_file(path, kLargestOnnxFile)) || !model.has_graph() ||
      model.opset_import().empty())
    refuse("{}: not an ONNX model, or a truncated one", path);
  SourceGraph source;
  source.path = path;
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (is_standard_domain(opset.domain())) source.version = opset.version();
  }
  OnnxReader::Scope outermost;
  at_place(path, [&] { OnnxReader(model, source).add_graph(*model.mutable_graph(), outermost); });
  for (const onnx::ValueInfoProto& output : model.graph().output()) source.outputs.push_back(output.name());
  return source;
}

}  // namespace tilesim::frontends
