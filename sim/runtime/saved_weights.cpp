#include "sim/runtime/saved_weights.hpp"

#include "base/yaml/files.hpp"
#include "frontends/npy.hpp"
#include "traces/json.hpp"

namespace tilesim::sim {
namespace {

constexpr const char* kIndexFile = "weights.json";

}  // namespace

void save_weights(const NamedTensors& weights, traces::OutputFolder& folder) {
  std::string entries;
  for (const auto& [name, value] : weights) {
    const std::string file = folder.add_named_after("weight-" + name, ".npy", frontends::encode_npy(value));
    entries += fmt::format("{}\n    {}: {}", entries.empty() ? "" : ",", traces::json_string(name),
                           traces::json_string(file));
  }
  folder.add(kIndexFile, fmt::format("{{\n  \"format\": 1,\n  \"weights\": {{{}\n  }}\n}}\n", entries));
}

NamedTensors read_saved_weights(const std::string& folder) {
  const Field index = read_document(folder + "/" + kIndexFile);
  check_format(index);
  NamedTensors weights;
  for (const Field& entry : index.at("weights").entries())
    weights[entry.key] = frontends::read_npy(folder + "/" + entry.word());
  return weights;
}

void start_from(const NamedTensors& weights, compiler::Model& model) {
  bool any = false;
  for (graph::TensorId id = 0; id < model.graph.tensor_count(); ++id) {
    graph::TensorInfo& weight = model.graph.info(id);
    if (weight.role != graph::Role::Weight) continue;
    const auto saved = weights.find(weight.name);
    if (saved == weights.end()) {
      model.notes.push_back(
          fmt::format("the saved weights lack '{}', which keeps its initial value", weight.name));
      continue;
    }
    if (saved->second.shape != weight.type.shape) {
      refuse("'{}' was saved as {}, and the model needs {}", weight.name, to_string(saved->second.shape),
             to_string(weight.type.shape));
    }
    weight.value = std::make_shared<memory::HostTensor>(saved->second);
    any = true;
  }
  if (!any && !weights.empty())
    refuse("the model has none of the saved weights, such as '{}'", weights.begin()->first);
}

}  // namespace tilesim::sim
