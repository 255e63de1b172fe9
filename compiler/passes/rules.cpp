#include "compiler/passes/rules.hpp"

#include "compiler/passes/expand.hpp"
#include "compiler/passes/fusion/fusion.hpp"
#include "compiler/passes/host_streams.hpp"
#include "compiler/passes/quantisation/quantisation.hpp"
#include "compiler/passes/training/training.hpp"
#include "graph/rule.hpp"
#include "kernels/product/product_op.hpp"

namespace tilesim::compiler {
namespace {

std::vector<const Rule*> rules_of(const Model& model, RuleStage stage) {
  std::vector<const Rule*> rules = model.package_rules;
  for (const Rule* rule : built_in_rules()) rules.push_back(rule);
  std::erase_if(rules, [&](const Rule* rule) { return rule->stage != stage; });
  return rules;
}

RewriteJob job_of(Executable& executable, RuleStage stage) {
  const auto is_left_alone = [&model = executable.model, stage](int layer) {
    const Implementation implementation = implementation_of(model.graph, layer, model.plan);
    return stage == RuleStage::Recognise ? implementation != Implementation::Optimized
                                         : implementation == Implementation::Generic;
  };
  return {executable.model.graph, tensors_of(executable.sent), is_left_alone, executable.rewritten,
          executable.model.plan};
}

void fuse_ops(Executable& executable) {
  const RewriteJob job = job_of(executable, RuleStage::Fuse);
  const std::vector<const Rule*> rules = rules_of(executable.model, RuleStage::Fuse);
  if (!executable.model.plan.divides_weights()) fold_weights(job);
  // Products take single maps first, since one operand that does not suit an epilogue keeps a whole chain
  // out.
  apply_rules(job, rules);
  // A package's replacement may be a composite op.
  if (!executable.model.package_rules.empty()) decompose(job.graph);
  if (!fuse_chains(job)) return;
  std::vector<const Rule*> built_in = built_in_rules();
  std::erase_if(built_in, [](const Rule* rule) { return rule->stage != RuleStage::Fuse; });
  apply_rules(job, built_in);
}

}  // namespace

void recognise_ops(Executable& executable, const Request& request) {
  RewriteJob job = job_of(executable, RuleStage::Recognise);
  for (const std::string& name : request.gradients) {
    if (const Tensor target = job.graph.find(name)) job.kept.push_back(target.id);
  }
  job.trains = !loss_of(executable.model, request).empty();
  apply_rules(job, rules_of(executable.model, RuleStage::Recognise));
}

void fold_whole_weights(Executable& executable) { fold_weights(job_of(executable, RuleStage::Fuse)); }

void make_primitive(Executable& executable, const Request& request, bool values) {
  const RewriteJob job = job_of(executable, RuleStage::Fuse);
  const PlanOptions& plan = executable.model.plan;
  const Calibration calibration(request, values);
  const DType codes = plan.weight_dtype.value_or(DType::Int8);
  // Where activations are quantised too, a product takes the codes of both at once, after fusion.
  const auto waits = [&](const Op& op) {
    return plan.quantised && dynamic_cast<const ProductOp*>(&op) != nullptr;
  };
  if (plan.weight_dtype || plan.quantised) quantise_kernels(job, codes, std::not_fn(waits));
  decompose(job.graph);
  job.graph.prune(job.kept);
  fix_scales(job, calibration);
  absorb_conversions(job);
  fuse_ops(executable);
  if (!plan.quantised) return;
  quantise_kernels(job, codes, waits);
  quantise_activations(job, calibration);
  absorb_conversions(job);
  fuse_ops(executable);
}

}  // namespace tilesim::compiler
