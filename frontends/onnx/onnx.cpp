#include "frontends/onnx/onnx.hpp"

namespace tilesim::frontends {
namespace {

constexpr Index kNewestOpset = 25;

std::string onnx_advice(const std::string& op) {
  if (op == "If") return "a condition must be known when compiling; give it with --const";
  if (op.starts_with("com.microsoft::")) return "export the model without ONNX Runtime's optimisations";
  if (op.find("::") != std::string::npos) return "an op of a custom domain needs an op package of that name";
  return op == "Loop" || op == "Scan" ? "export the model with its control flow unrolled" : "";
}

/// A model without its weights fills each from a stored shape. Masks and states have shapes that nodes give.
void make_fills_weights(SourceGraph& source, const LoadOptions& options) {
  for (SourceNode& node : source.nodes()) {
    if (node.op != "ConstantOfShape" || node.inputs.size() != 1 || node.attributes.size() != 1) continue;
    const SourceNode* shape = source.producer(node.inputs[0]);
    const std::optional<StoredTensor>& value = node.attributes.begin()->second.tensor;
    if (shape == nullptr || shape->op != "Initializer" ||
        shape->tensor.type.kind != ElementType::Kind::Int64 || options.constants.contains(shape->name) ||
        !value || value->type.kind > ElementType::Kind::Float64) {
      continue;
    }
    const StoredTensor::Decoded extents = at_place(shape->describe(), [&] { return shape->tensor.decode(); });
    if (extents.too_wide) continue;
    const std::vector<double> numbers = extents.value.doubles();
    node.kind = SourceNode::Kind::Parameter;
    node.tensor = {.type = value->type,
                   .extents = {numbers.begin(), numbers.end()},
                   .bytes = value->bytes,
                   .repeats_last = true};
    node.inputs.clear();
  }
}

}  // namespace

ElementType onnx_element_type(Index number) {
  using enum ElementType::Kind;
  static const std::vector<ElementType> kTypes{{Other, "undefined"},
                                               {Float32, "float"},
                                               {UInt8, "uint8"},
                                               {Int8, "int8"},
                                               {UInt16, "uint16"},
                                               {Int16, "int16"},
                                               {Int32, "int32"},
                                               {Int64, "int64"},
                                               {Other, "string"},
                                               {Bool, "bool"},
                                               {Float16, "float16"},
                                               {Float64, "double"},
                                               {UInt32, "uint32"},
                                               {UInt64, "uint64"},
                                               {Other, "complex64"},
                                               {Other, "complex128"},
                                               {BFloat16, "bfloat16"},
                                               {Float8, "float8e4m3fn"},
                                               {Other, "float8e4m3fnuz"},
                                               {Float8E5M2, "float8e5m2"},
                                               {Other, "float8e5m2fnuz"},
                                               {UInt4, "uint4"},
                                               {Int4, "int4"},
                                               {Other, "float4e2m1"},
                                               {Other, "float8e8m0"},
                                               {Other, "uint2"},
                                               {Other, "int2"}};
  return number >= 0 && number < std::ssize(kTypes) ? kTypes[number]
                                                    : ElementType{Other, fmt::format("number {}", number)};
}

const Dialect& onnx_dialect() {
  static const Dialect kDialect = [] {
    Dialect dialect{.name = "ONNX", .source_ops = {"Constant", "Identity", "If"}, .advice = onnx_advice};
    add_onnx_attention(dialect);
    add_onnx_elementwise(dialect);
    add_onnx_fused(dialect);
    add_onnx_grid_sample(dialect);
    add_onnx_images(dialect);
    add_onnx_layers(dialect);
    add_onnx_quantised(dialect);
    add_onnx_recurrent(dialect);
    add_onnx_reductions(dialect);
    add_onnx_shapes(dialect);
    return dialect;
  }();
  return kDialect;
}

SourceGraph onnx_source_graph(const std::string& path, const LoadOptions& options) {
  SourceGraph source = read_onnx_model(path);
  at_place(path, [&] {
    const auto is_standard = [](const SourceNode& node) {
      return onnx_dialect().rules.contains(node.op) && node.op.find("::") == std::string::npos;
    };
    // The ops that differ before opset 6 have attributes or inputs there that no rule reads, and so are
    // refused.
    if ((source.version < 1 || source.version > kNewestOpset) &&
        std::ranges::any_of(source.nodes(), is_standard)) {
      refuse("its opset is {}, and tilesim reads up to {}; export or convert it to that one", source.version,
             kNewestOpset);
    }
    make_fills_weights(source, options);
    mark_quantised_weights(source);
  });
  return source;
}

compiler::Model load_onnx_model(const std::string& path, const LoadOptions& options) {
  return import_model(onnx_source_graph(path, options), onnx_dialect(), options);
}

}  // namespace tilesim::frontends
