#include "compiler/schedule/graph_lowering.hpp"

namespace tilesim::compiler {
namespace {

using traces::Category;

/// State that the forward pass uses is a cache of activations.
Category category_of(Role role, traces::Phase first_use) {
  if (role == Role::Input || (role == Role::State && first_use == traces::Phase::Forward))
    return Category::Activations;
  return role == Role::State ? Category::OptimizerState : Category::Weights;
}

bool is_empty(const memory::TensorType& type) { return type.shape.product() == 0; }

}  // namespace

GraphLowering::GraphLowering(const PlacementJob& job) : job_(job), builder_(job.target) {}

std::string GraphLowering::name_of(TensorId id) const {
  const TensorInfo& info = job_.graph.info(id);
  if (!info.name.empty()) return info.name;
  const std::string layer = info.layer < 0 ? "" : job_.graph.layers()[info.layer].name + "/";
  return fmt::format("{}{} {}", layer, info.role == Role::Constant ? "constant" : "tensor", id);
}

void GraphLowering::add_source(TensorId id, memory::Space space) {
  const TensorInfo& info = job_.graph.info(id);
  ensure(info.role != Role::Result, "a tensor is computed before it is read");
  const Index elements = info.type.shape.product();
  if (elements == 0 || (info.role == Role::Constant && elements == 1)) {
    // One number lives in the code that uses it.
    return set_value(id, Value::uniform(info.type, elements == 0 ? 0 : info.value->doubles().front()));
  }
  const bool persistent = info.role != Role::Input;
  const Category category = category_of(info.role, builder_.label.origin.phase);
  const tiles::VariableId variable = space == memory::Space::Tcm
                                         ? builder_.add_source(name_of(id), info.type, category, persistent)
                                         : builder_.add_in_main_memory(name_of(id), info.type, category);
  builder_.program().variables[variable].persistent = persistent;
  if (persistent) stage_.residents[id] = variable;
  set_value(id, Value(variable, info.type));
}

const Value& GraphLowering::value(TensorId id) {
  if (!values_.contains(id)) add_source(id, memory::Space::Tcm);
  return values_.at(id);
}

Values GraphLowering::values(const std::vector<TensorId>& ids) {
  Values result;
  for (const TensorId id : ids) result.push_back(value(id));
  return result;
}

void GraphLowering::begin_node(int node) {
  const Node& current = job_.graph.nodes()[node];
  const int layer = current.origin.layer;
  std::string name = layer < 0 ? current.op->name() : job_.graph.layers()[layer].name;
  if (layer < 0 && current.inputs.size() == 1) name = name_of(current.inputs[0]);
  builder_.label = {name, node, current.origin};
}

Values GraphLowering::lower(const Op& op, const Values& inputs, const Types& outputs, const Variant* variant,
                            int form) {
  const int layer = builder_.label.origin.layer;
  return at_place(job_.graph.place_of(layer), [&] {
    Values results;
    if (!outputs.empty() && std::ranges::all_of(outputs, is_empty)) {
      for (const memory::TensorType& type : outputs) results.push_back(Value::uniform(type, 0));
      return results;
    }
    if (!op.is_view() && std::ranges::any_of(inputs, is_empty, &Value::type)) {
      refuse("{} of an empty tensor is not supported", op.name());
    }
    if (variant != nullptr && !variant->description.empty())
      stage_.layer_plans.emplace(layer, variant->description);
    results = op.lower({builder_, job_.plan, inputs, outputs, variant, form});
    ensure(std::ranges::equal(results, outputs, {}, &Value::type),
           "an op lowers to the types that it inferred");
    return results;
  });
}

Stage GraphLowering::finish() {
  stage_.loaded.program = builder_.finish();
  return std::move(stage_);
}

}  // namespace tilesim::compiler
