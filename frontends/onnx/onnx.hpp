#pragma once

#include "frontends/import/dialect.hpp"

namespace tilesim::frontends {

compiler::Model load_onnx_model(const std::string& path, const LoadOptions& options);

/// The nodes as the file has them.
SourceGraph read_onnx_model(const std::string& path);
/// The same, of a supported opset, and with the weights that nodes make.
SourceGraph onnx_source_graph(const std::string& path, const LoadOptions& options);

/// The codes that quantised ops read are weights, and their scales and zero points are not.
void mark_quantised_weights(SourceGraph& source);

/// By its number in TensorProto.DataType.
ElementType onnx_element_type(Index number);

const Dialect& onnx_dialect();

// Each file of rules adds its own.
void add_onnx_attention(Dialect& ops);
void add_onnx_elementwise(Dialect& ops);
void add_onnx_fused(Dialect& ops);
void add_onnx_grid_sample(Dialect& ops);
void add_onnx_images(Dialect& ops);
void add_onnx_layers(Dialect& ops);
void add_onnx_quantised(Dialect& ops);
void add_onnx_recurrent(Dialect& ops);
void add_onnx_reductions(Dialect& ops);
void add_onnx_shapes(Dialect& ops);

}  // namespace tilesim::frontends
