#pragma once

#include "sim/runtime/job.hpp"
#include "tests/support/cli.hpp"
#include "tests/support/simulate.hpp"

namespace tilesim::testing {

/// A model from the text of a file without its `format` line.
inline compiler::Model model_of(const std::string& text, const Settings& settings = {}) {
  const TempFolder folder;
  return sim::load_job({.model = folder.write("model.yaml", "format: 1\n" + text), .settings = settings})
      .model;
}

/// A value for each float input and trainable weight. No two elements are equal, so a maximum is never a tie.
inline sim::NamedTensors random_feeds(const compiler::Model& model, Random& random) {
  sim::NamedTensors feeds;
  for (graph::TensorId id = 0; id < model.graph.tensor_count(); ++id) {
    const graph::TensorInfo& info = model.graph.info(id);
    if (!is_float(info.type.dtype) || (info.role != graph::Role::Input && !info.trainable)) continue;
    std::vector<double> values(info.type.shape.product());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = (2 * static_cast<double>(i) + 0.7) / static_cast<double>(values.size()) - 1;
    for (Index i = std::ssize(values) - 1; i > 0; --i) std::swap(values[i], values[pick(random, 0, i)]);
    feeds[info.name] = memory::HostTensor::from_doubles(info.type.dtype, info.type.shape, values);
  }
  return feeds;
}

}  // namespace tilesim::testing
