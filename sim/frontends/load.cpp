#include "sim/frontends/load.hpp"

#include <algorithm>

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "kernels/core/layer.hpp"
#include "sim/config/files.hpp"
#include "sim/frontends/keras/keras.hpp"
#include "sim/frontends/onnx/onnx.hpp"
#include "sim/frontends/tensorflow/tensorflow.hpp"
#include "sim/frontends/yaml/yaml_model.hpp"

namespace tilesim::sim {
namespace {

struct FrontEnd {
  /// How a file's name ends or, with a final '*', how it starts.
  std::vector<std::string> patterns;
  Model (*load)(const std::string& path, const LoadOptions& options);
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
  refuse("{}: not a kind of model file that tilesim reads; those are {}", path, join(known));
}

std::string describe_declared(const Dims& declared) {
  std::vector<std::string> words;
  for (const Index extent : declared)
    words.push_back(extent == kOpenDimension ? "?" : std::to_string(extent));
  return "[" + join(words) + "]";
}

void narrow_shape(Dims& shape, const Dims& given, std::string_view flag) {
  const auto agrees = [](Index declared, Index extent) {
    return declared == kOpenDimension ? extent > 0 : declared == extent;
  };
  if (!std::ranges::equal(shape, given, agrees)) {
    refuse("has the shape {}, but {} gives {}", describe_declared(shape), flag, to_string(given));
  }
  shape = given;
}

}  // namespace

Model load_model(const std::string& name_or_path, const LoadOptions& options) {
  check_sections(options.settings);
  const std::string path = locate(kBundledModels, name_or_path);
  Model model = front_end_for(path).load(path, options);
  if (model.name.empty()) model.name = file_stem(path);
  return model;
}

Dims shape_of_one_batch(Dims fed, const kernels::PlanOptions& plan) {
  if (plan.replicas > 1 && !fed.empty()) fed = fed.erased(0);
  // Rows that do not divide are refused with the feed, which names the rows needed.
  if (!fed.empty()) fed[0] = ceil_div(fed[0], plan.micro_batches);
  return fed;
}

Dims fix_input_shape(const std::string& name, const Dims& declared, const LoadOptions& options,
                     const kernels::PlanOptions& plan) {
  Dims shape = declared;
  if (options.shapes.contains(name)) narrow_shape(shape, options.shapes.at(name), "--shape");
  if (options.constants.contains(name)) narrow_shape(shape, options.constants.at(name).shape, "--const");
  if (options.open_batch > 0 && !shape.empty() && shape[0] == kOpenDimension) shape[0] = options.open_batch;
  if (options.feed_shapes.contains(name) && shape.contains(kOpenDimension)) {
    Dims fed = shape_of_one_batch(options.feed_shapes.at(name), plan);
    if (!fed.empty() && shape[0] != kOpenDimension) fed[0] = shape[0];
    narrow_shape(shape, fed, "--feed");
  }
  if (shape.contains(kOpenDimension)) {
    std::vector<std::string> example;
    for (const Index extent : shape) example.push_back(std::to_string(std::abs(extent)));
    refuse("the shape {} has an open dimension; fix it with --feed, or as in --shape {}={}",
           describe_declared(shape), name, join(example, "x"));
  }
  return shape;
}

std::vector<std::string> layer_kind_names() {
  std::vector<std::string> names;
  for (const kernels::LayerKind* kind : kernels::layer_kinds()) names.push_back(kind->name);
  return names;
}

}  // namespace tilesim::sim
