#include "sim/compiler/rules.hpp"

#include "kernels/core/rule.hpp"
#include "sim/compiler/expand.hpp"
#include "sim/compiler/host_streams.hpp"

namespace tilesim::sim {
namespace {

void run_rule_stage(Executable& executable, kernels::RuleStage stage, std::vector<kernels::TensorId> kept) {
  Model& model = executable.model;
  std::vector<const kernels::Rule*> rules = model.package_rules;
  for (const kernels::Rule* rule : kernels::built_in_rules()) rules.push_back(rule);
  std::erase_if(rules, [&](const kernels::Rule* rule) { return rule->stage != stage; });
  const auto is_generic = [&](int layer) {
    return implementation_of(model.graph, layer, model.plan) == kernels::Implementation::Generic;
  };
  kernels::apply_rules({model.graph, std::move(kept), is_generic, executable.rewritten}, std::move(rules));
}

}  // namespace

void recognise_ops(Executable& executable, const Request& request) {
  std::vector<kernels::TensorId> kept = tensors_of(executable.sent);
  for (const std::string& name : request.gradients) {
    if (const kernels::Tensor target = executable.model.graph.find(name)) kept.push_back(target.id);
  }
  run_rule_stage(executable, kernels::RuleStage::Recognise, std::move(kept));
}

void fuse_ops(Executable& executable) {
  run_rule_stage(executable, kernels::RuleStage::Fuse, tensors_of(executable.sent));
  // A package's replacement may be a composite op.
  if (!executable.model.package_rules.empty()) decompose(executable.model.graph);
}

}  // namespace tilesim::sim
