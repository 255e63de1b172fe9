#include "graph/rule.hpp"

namespace tilesim::graph {
namespace {

/// A rule that has several forms is registered once for each.
std::multimap<std::string, Rule>& rules_by_name() {
  static std::multimap<std::string, Rule> rules;
  return rules;
}

}  // namespace

Pattern Pattern::as(std::string name) const {
  Pattern labelled = *this;
  labelled.label = std::move(name);
  return labelled;
}

Pattern Pattern::behind_views() const {
  Pattern lenient = *this;
  lenient.skips_views = true;
  return lenient;
}

Pattern op_named(const std::string& name, std::vector<Pattern> operands, Pattern::Operands order) {
  return Pattern([name](const Op& op) { return op.name() == name; }, std::move(operands), order);
}

RegisterRule::RegisterRule(Rule rule) {
  const std::string name = rule.name;
  rules_by_name().emplace(name, std::move(rule));
}

std::vector<const Rule*> built_in_rules() {
  std::vector<const Rule*> rules;
  for (const auto& entry : rules_by_name()) rules.push_back(&entry.second);
  return rules;
}

}  // namespace tilesim::graph
