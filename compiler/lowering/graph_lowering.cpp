#include "compiler/lowering/graph_lowering.hpp"

#include "kernels/layout/conversion.hpp"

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

Value GraphLowering::add_source(TensorId id, memory::Space space) {
  const TensorInfo& info = job_.graph.info(id);
  ensure(info.role != Role::Result, "a tensor is computed before it is read");
  if (const std::optional<double> number = sole_number(info)) return Value::uniform(info.type, *number);
  const bool persistent = info.role != Role::Input;
  const Category category = category_of(info.role, builder_.label.origin.phase);
  const tiles::VariableId variable = space == memory::Space::Tcm && !info.offloaded
                                         ? builder_.add_source(name_of(id), info.type, category, persistent)
                                         : builder_.add_in_main_memory(name_of(id), info.type, category);
  builder_.program().variables[variable].persistent = persistent;
  builder_.program().variables[variable].sets = info.sets;
  if (persistent) stage_.residents[id] = variable;
  return {variable, info.type};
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

Values GraphLowering::lower_in_form(const Kind& kind, int form, const Op& op, Values inputs,
                                    const Types& outputs, const Variant* variant) {
  // The host and views take any layout, since they only index.
  if (op.is_view()) return lower(op, inputs, outputs, variant, form);
  const auto to_main = [&](const Value& value) {
    if (lies_in(builder_, value, memory::Space::Main)) return value;
    return spill(builder_, value, builder_.variable(value.pieces()[0].variable).name);
  };
  const Form& wanted = kind.forms[form];
  // Sums that one strip hands to the next are no operands of the form, and stay as they are.
  for (std::size_t i = 0; i < wanted.inputs.size(); ++i) {
    if (const auto layout = wanted.inputs[i].layout) inputs[i] = convert(builder_, inputs[i], *layout);
    if (wanted.inputs[i].space == memory::Space::Main) inputs[i] = to_main(inputs[i]);
  }
  Values results = lower(op, inputs, outputs, variant, form);
  for (std::size_t i = 0; i < results.size() && results.size() == wanted.outputs.size(); ++i) {
    if (outputs[i].dtype != kind.outputs[i].dtype) continue;
    if (const auto layout = wanted.outputs[i].layout) results[i] = produce_in(builder_, results[i], *layout);
    if (wanted.outputs[i].space == memory::Space::Main) results[i] = to_main(results[i]);
  }
  return results;
}

void GraphLowering::repeat_plans(const Repeat& repeat) {
  for (const auto& [first, layers] : repeat.layers) {
    const auto plan = stage_.layer_plans.find(first);
    if (plan == stage_.layer_plans.end()) continue;
    for (const int layer : layers) stage_.layer_plans.emplace(layer, plan->second);
  }
}

Stage GraphLowering::finish() {
  stage_.loaded.program = builder_.finish();
  return std::move(stage_);
}

}  // namespace tilesim::compiler
