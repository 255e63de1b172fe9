#include "frontends/formats/load.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "base/yaml/files.hpp"
#include "frontends/huggingface/huggingface.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/onnx/onnx.hpp"
#include "frontends/tensorflow/graph_def.hpp"
#include "frontends/tensorflow/tensorflow.hpp"
#include "frontends/yaml/yaml_model.hpp"

namespace tilesim::frontends {
namespace {

struct FrontEnd {
  /// How a file's name ends or, with a final '*', how it starts.
  std::vector<std::string> patterns;
  compiler::Model (*load)(const std::string& path, const LoadOptions& options);
};

std::vector<FrontEnd> front_ends() {
  return {
      {{".yaml", ".yml"}, load_yaml_model},
      {{".onnx"}, load_onnx_model},
      {{".pb", ".pbtxt", "events.out.tfevents*"}, load_tensorflow_model},
      {{".json", ".keras", ".h5", ".hdf5"}, load_keras_model},
  };
}

bool name_matches(const std::string& path, const std::string& pattern) {
  const std::string name = fold_spelling(path.substr(path.rfind('/') + 1));
  if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
  return name.ends_with(pattern);
}

/// For a format that is not read, what it is and how to convert it.
void refuse_foreign_format(const std::string& path) {
  constexpr const char* kFromPyTorch = "load it in PyTorch, and write it with torch.onnx.export";
  static const std::vector<std::array<const char*, 3>> kFormats{
      {".tflite .lite", "a TensorFlow Lite model", "convert it with `python -m tf2onnx.convert --tflite`"},
      {".pt2", "a PyTorch exported program", kFromPyTorch},
      {".pt .pth .bin", "a PyTorch pickle, which can run code", kFromPyTorch},
      {".pkl .pickle .joblib", "a pickle, which can run code",
       "load it in its own framework, and export it to ONNX"},
      {".pte", "an ExecuTorch program", "write the module that it came from with torch.onnx.export"},
      {".ort", "a model in ONNX Runtime's own format", "use the .onnx file that it came from"},
      {".ckpt .index .meta", "a checkpoint", "restore it, and write a SavedModel or an ONNX file"},
      {".gguf", "a llama.cpp model", "use the Hugging Face folder that it came from"},
      {".mlmodel .mlpackage .engine .plan .dlc", "a model compiled for one vendor's runtime",
       "export the original to ONNX"}};
  for (const auto& [patterns, what, remedy] : kFormats) {
    for (const std::string& pattern : split(patterns, ' ')) {
      if (name_matches(path, pattern)) refuse("{}: tilesim does not read {}; {}", path, what, remedy);
    }
  }
}

FrontEnd front_end_for(const std::string& path) {
  if (graph_def_format(path) == GraphDefFormat::SavedModel) return {{}, load_tensorflow_model};
  std::vector<std::string> known;
  for (const FrontEnd& front_end : front_ends()) {
    for (const std::string& pattern : front_end.patterns) {
      if (name_matches(path, pattern)) return front_end;
      known.push_back(pattern);
    }
  }
  refuse_foreign_format(path);
  refuse(
      "{}: not a kind of model file that tilesim reads; those are {}, and a folder with a config.json or a "
      "saved_model.pb",
      path, join(known));
}

}  // namespace

compiler::Model load_model(const std::string& name_or_path, const LoadOptions& options) {
  check_sections(options.settings);
  const bool is_saved_model = graph_def_format(name_or_path) == GraphDefFormat::SavedModel;
  const std::string path = is_saved_model ? name_or_path : locate(kBundledModels, name_or_path);
  const std::string config = is_saved_model ? "" : find_huggingface_config(path);
  compiler::Model model =
      config.empty() ? front_end_for(path).load(path, options) : load_huggingface_model(config, options);
  if (model.name.empty()) model.name = file_stem(path);
  return model;
}

}  // namespace tilesim::frontends
