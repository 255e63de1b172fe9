#include "frontends/keras/keras.hpp"

#include "frontends/keras/read_config.hpp"

namespace tilesim::frontends {
namespace {

std::string keras_advice(const std::string& op) {
  if (op == "Lambda" || op.find('>') != std::string::npos)
    return "a Lambda or a custom layer is Python code, which tilesim never runs; model.export() writes a "
           "SavedModel of the ops that it stands for";
  return "a SavedModel or an ONNX export of the model may avoid them";
}

}  // namespace

const Dialect& keras_dialect() {
  static const Dialect kDialect = [] {
    Dialect layers{.name = "Keras",
                   .source_ops = {"Functional", "InputLayer", "RNN", "Sequential"},
                   .advice = keras_advice};
    add_keras_attention(layers);
    add_keras_core(layers);
    add_keras_images(layers);
    add_keras_merges(layers);
    add_keras_ops(layers);
    add_keras_recurrent(layers);
    return layers;
  }();
  return kDialect;
}

compiler::Model load_keras_model(const std::string& path, const LoadOptions& options) {
  SourceGraph source;
  source.path = path;
  const KerasFile file = open_keras_file(path);
  at_place(path, [&] { read_keras_config(file, source); });
  return import_model(source, keras_dialect(), options);
}

}  // namespace tilesim::frontends
