// The only file that sees ONNX's protobuf classes.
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
  using enum ElementType::Kind;
  StoredTensor tensor{.type = onnx_element_type(proto.data_type()),
                      .extents = {proto.dims().begin(), proto.dims().end()},
                      .bytes = std::move(*proto.mutable_raw_data())};
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) tensor.external = external_data(proto, folder);
  switch (tensor.type.kind) {
    case Float16:
    case BFloat16: tensor.append<std::uint16_t>(proto.int32_data()); break;
    case Float32: tensor.append<float>(proto.float_data()); break;
    case Float64: tensor.append<double>(proto.double_data()); break;
    case Int32: tensor.append<std::int32_t>(proto.int32_data()); break;
    case Int64: tensor.append<Index>(proto.int64_data()); break;
    case Bool: tensor.append<bool>(proto.int32_data()); break;
    case Other: break;
  }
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

SourceNode take_node(onnx::NodeProto& proto, const std::string& folder) {
  SourceNode node{
      proto.name(),
      is_standard_domain(proto.domain()) ? proto.op_type() : proto.domain() + "::" + proto.op_type(),
      {proto.input().begin(), proto.input().end()},
      {proto.output().begin(), proto.output().end()}};
  if (node.outputs.empty()) node.outputs.emplace_back();
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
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
  const std::string folder = path.substr(0, path.rfind('/') + 1) + ".";
  onnx::GraphProto& graph = *model.mutable_graph();
  at_place(path, [&] {
    for (onnx::TensorProto& tensor : *graph.mutable_initializer())
      source.add(initializer_node(tensor, folder));
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!source.find(input.name())) source.add(input_node(input));
    }
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer())
      source.add({.name = sparse.values().name(), .op = "SparseInitializer"});
    for (onnx::NodeProto& node : *graph.mutable_node()) source.add(take_node(node, folder));
  });
  for (const onnx::ValueInfoProto& output : graph.output()) source.outputs.push_back(output.name());
  return source;
}

}  // namespace tilesim::frontends
