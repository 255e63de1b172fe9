#include "frontends/load_options.hpp"

#include <algorithm>

#include "base/words.hpp"
#include "graph/layer.hpp"

namespace tilesim::frontends {
namespace {

std::string describe_declared(const Dims& declared) {
  std::vector<std::string> words;
  for (const Index extent : declared)
    words.push_back(extent == kOpenDimension ? "?" : std::to_string(extent));
  return "[" + join(words) + "]";
}

void narrow_shape(Dims& shape, const Dims& given, std::string_view flag) {
  const auto agrees = [](Index declared, Index extent) {
    return declared == kOpenDimension || declared == extent;
  };
  // An empty cache is an input, and an empty batch is a mistake.
  const bool has_no_batch = given.size() > 1 && given[0] == 0 && !shape.empty() && shape[0] != 0;
  if (!std::ranges::equal(shape, given, agrees) || has_no_batch) {
    refuse("has the shape {}, but {} gives {}", describe_declared(shape), flag, to_string(given));
  }
  shape = given;
}

}  // namespace

Dims shape_of_one_batch(Dims fed, const graph::PlanOptions& plan) {
  if (plan.replicas > 1 && !fed.empty()) fed = fed.erased(0);
  // Rows that do not divide are refused with the feed, which names the rows needed.
  if (!fed.empty()) fed[0] = ceil_div(fed[0], plan.micro_batches);
  return fed;
}

Dims fix_input_shape(const std::string& name, const Dims& declared, const LoadOptions& options,
                     const graph::PlanOptions& plan) {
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

void set_constant_weights(graph::Graph& graph, const LoadOptions& options) {
  for (const auto& [name, value] : options.constants) {
    graph::TensorInfo& info = at_place("--const", [&, &key = name] { return graph.get(key); }).info();
    if (info.role == graph::Role::Result) refuse("--const {}: is neither an input nor a weight", name);
    if (info.type.shape != value.shape) {
      refuse("--const {}: has the shape {}, expected {}", name, to_string(value.shape),
             to_string(info.type.shape));
    }
    if (info.role == graph::Role::Weight) info.value = std::make_shared<memory::HostTensor>(value);
  }
}

std::vector<std::string> layer_kind_names() {
  std::vector<std::string> names;
  for (const graph::LayerKind* kind : graph::layer_kinds()) names.push_back(kind->name);
  return names;
}

}  // namespace tilesim::frontends
