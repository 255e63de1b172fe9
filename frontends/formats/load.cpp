#include "frontends/formats/load.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "base/yaml/files.hpp"
#include "frontends/huggingface/huggingface.hpp"
#include "frontends/keras/keras.hpp"
#include "frontends/onnx/onnx.hpp"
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
      {{".json"}, load_keras_model},
  };
}

bool name_matches(const std::string& path, const std::string& pattern) {
  const std::string name = fold_spelling(path.substr(path.rfind('/') + 1));
  if (pattern.ends_with('*')) return name.starts_with(pattern.substr(0, pattern.size() - 1));
  return name.ends_with(pattern);
}

FrontEnd front_end_for(const std::string& path) {
  std::vector<std::string> known;
  for (const FrontEnd& front_end : front_ends()) {
    for (const std::string& pattern : front_end.patterns) {
      if (name_matches(path, pattern)) return front_end;
      known.push_back(pattern);
    }
  }
  refuse("{}: not a kind of model file that tilesim reads; those are {}, and a folder with a config.json",
         path, join(known));
}

}  // namespace

compiler::Model load_model(const std::string& name_or_path, const LoadOptions& options) {
  check_sections(options.settings);
  const std::string path = locate(kBundledModels, name_or_path);
  const std::string config = find_huggingface_config(path);
  compiler::Model model =
      config.empty() ? front_end_for(path).load(path, options) : load_huggingface_model(config, options);
  if (model.name.empty()) model.name = file_stem(path);
  return model;
}

}  // namespace tilesim::frontends
