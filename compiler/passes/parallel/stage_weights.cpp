#include <set>

#include "compiler/passes/parallel/parallel.hpp"
#include "kernels/elementwise/elementwise.hpp"

namespace tilesim::compiler {

StageWeights::StageWeights(Model& model) : graph_(model.graph), plan_(model.plan) {
  if (model.plan.stages == 1) return;
  const auto is_fixed = [&](TensorId id) {
    return graph_.info(id).role == Role::Weight || graph_.info(id).role == Role::Constant ||
           fixed_makers_.contains(id);
  };
  for (Node node : std::exchange(graph_.nodes(), {})) {
    const bool repeatable = !node.op->has_side_effects() && (node.op->is_view() || !node.op->varies());
    if (repeatable && std::ranges::all_of(node.inputs, is_fixed)) {
      for (const TensorId output : node.outputs) fixed_makers_[output] = node;
    }
    graph_.origin = node.origin;
    for (TensorId& input : node.inputs) input = on_stage(input, node.origin.stage);
    graph_.nodes().push_back(std::move(node));
  }
}

/// What is made of weights alone is made again on each stage, rather than sent with every micro-batch.
TensorId StageWeights::on_stage(TensorId id, int stage) {
  if (const auto copy = copies_.find({id, stage}); copy != copies_.end()) return copy->second;
  const TensorInfo& tensor = graph_.info(id);
  if (tensor.role == Role::Weight) {
    if (stage_of_.try_emplace(id, stage).first->second == stage) return id;
    const Tensor copy = graph_.weight(fmt::format("{} on stage {}", tensor.name, stage), tensor.type,
                                      tensor.initializer, tensor.trainable);
    stage_of_[copy.id] = stage;
    original_of_[copy.id] = id;
    return copies_[{id, stage}] = copy.id;
  }
  const auto maker = fixed_makers_.find(id);
  if (maker == fixed_makers_.end() || maker->second.origin.stage == stage) return id;
  const Node& node = maker->second;
  Tensors inputs;
  for (const TensorId input : node.inputs) inputs.push_back(graph_.tensor(on_stage(input, stage)));
  const Tensors outputs = graph_.add(node.op, inputs);
  for (std::size_t output = 0; output < outputs.size(); ++output)
    copies_[{node.outputs[output], stage}] = outputs[output].id;
  return copies_.at({id, stage});
}

Request StageWeights::with_copies(Request request) const {
  for (const std::string& name : std::vector(request.gradients)) {
    for (const auto& [copy, original] : original_of_) {
      if (graph_.find(name).id == original) request.gradients.push_back(graph_.info(copy).name);
    }
  }
  return request;
}

void StageWeights::claim(Gradients& gradients) const {
  for (Gradient& gradient : gradients) {
    if (stage_of_.contains(gradient.of)) gradient.origin.stage = stage_of_.at(gradient.of);
  }
}

void StageWeights::sum_copies(Gradients& gradients) const {
  std::map<TensorId, std::vector<Gradient*>> families;
  for (Gradient& gradient : gradients)
    families[original_of_.contains(gradient.of) ? original_of_.at(gradient.of) : gradient.of].push_back(
        &gradient);
  for (const auto& [original, family] : families) {
    if (family.size() == 1 && family[0]->of == original) continue;
    Tensors parts;
    kernels::Expr sum = kernels::Expr::operand(0);
    for (const Gradient* gradient : family) {
      if (!parts.empty()) sum = sum + kernels::Expr::operand(static_cast<int>(parts.size()));
      parts.push_back(graph_.tensor(gradient->value));
    }
    for (Gradient* gradient : family) {
      gradient->origin.phase = traces::Phase::Update;
      graph_.origin = gradient->origin;
      gradient->value = map("add_gradients", parts, sum).id;
    }
    // Where only copies lead to the loss, one of them answers to the weight's name.
    if (std::ranges::count(family, original, &Gradient::of) == 0) family[0]->of = original;
  }
}

void StageWeights::drop_copies_on_one_chip(Gradients& gradients) const {
  std::set<std::pair<TensorId, int>> updated;
  for (const Gradient& gradient : gradients)
    updated.emplace(gradient.of, plan_.chip_of_stage(gradient.origin.stage));
  std::erase_if(gradients, [&](const Gradient& gradient) {
    return original_of_.contains(gradient.of) &&
           !updated.emplace(original_of_.at(gradient.of), plan_.chip_of_stage(gradient.origin.stage)).second;
  });
}

void StageWeights::merge_copies() const {
  for (Node& node : graph_.nodes()) {
    for (TensorId& input : node.inputs) {
      if (original_of_.contains(input)) input = original_of_.at(input);
    }
  }
  for (const auto& copy : original_of_) graph_.info(copy.first).role = Role::Result;
}

}  // namespace tilesim::compiler
