#include "compiler/passes/rules.hpp"

#include "compiler/passes/expand.hpp"
#include "compiler/passes/host_streams.hpp"
#include "compiler/passes/training/training.hpp"
#include "graph/rule.hpp"

namespace tilesim::compiler {
namespace {

void run_rule_stage(Executable& executable, RuleStage stage, std::vector<TensorId> kept,
                    bool trains = false) {
  Model& model = executable.model;
  std::vector<const Rule*> rules = model.package_rules;
  for (const Rule* rule : built_in_rules()) rules.push_back(rule);
  std::erase_if(rules, [&](const Rule* rule) { return rule->stage != stage; });
  const auto is_generic = [&](int layer) {
    return implementation_of(model.graph, layer, model.plan) == Implementation::Generic;
  };
  apply_rules({model.graph, std::move(kept), is_generic, executable.rewritten, model.plan, trains},
              std::move(rules));
}

}  // namespace

void recognise_ops(Executable& executable, const Request& request) {
  std::vector<TensorId> kept = tensors_of(executable.sent);
  for (const std::string& name : request.gradients) {
    if (const Tensor target = executable.model.graph.find(name)) kept.push_back(target.id);
  }
  run_rule_stage(executable, RuleStage::Recognise, std::move(kept),
                 !loss_of(executable.model, request).empty());
}

void fuse_ops(Executable& executable) {
  run_rule_stage(executable, RuleStage::Fuse, tensors_of(executable.sent));
  // A package's replacement may be a composite op.
  if (!executable.model.package_rules.empty()) decompose(executable.model.graph);
}

}  // namespace tilesim::compiler
