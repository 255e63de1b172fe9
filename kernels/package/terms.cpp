#include "kernels/package/terms.hpp"

#include "base/suggest.hpp"
#include "base/words.hpp"
#include "graph/layer.hpp"
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/package/package.hpp"
#include "kernels/package/package_op.hpp"
#include "tiles/target.hpp"

namespace tilesim::kernels {
namespace {

using package::Term;

/// Null for a built-in op.
const OpDefinition* own_op(const PackageDefinition& package, const Term& term) {
  const std::string prefix = package.name + "::";
  const auto found = package.ops.find(term.name.substr(term.name.starts_with(prefix) ? prefix.size() : 0));
  return term.is_built_in || found == package.ops.end() ? nullptr : &found->second;
}

const LayerKind& built_in_kind(const PackageDefinition& package, const Term& term) {
  if (const LayerKind* kind = find_layer_kind(term.name)) return *kind;
  std::vector<std::string> names = keys_of(package.ops);
  for (const LayerKind* kind : layer_kinds()) names.push_back(kind->name);
  refuse_unknown("op", term.name, names);
}

Tensors build_built_in(const LayerKind& kind, const Term& term, const Tensors& inputs) {
  if (std::ssize(inputs) < std::max(1, kind.least_inputs) || std::ssize(inputs) > kind.most_inputs)
    refuse("{} does not take {} inputs", kind.name, inputs.size());
  Graph& graph = *inputs.front().graph;
  const PlanOptions plan;
  const tiles::Target target;
  LayerSetting setting{kind.name, inputs, {}, inputs.front().dtype(), false, &plan, &target};
  for (const auto& [key, value] : term.parameters) {
    const auto parameter = std::ranges::find(kind.parameters, key, &Parameter::name);
    const bool is_flag = parameter != kind.parameters.end() &&
                         (parameter->fallback == "true" || parameter->fallback == "false");
    setting.arguments[key] = Argument::of(is_flag ? fmt::format("{}", value != 0) : fmt::format("{}", value));
  }
  const TensorId first_new = graph.tensor_count();
  Tensors results = kind.build(LayerCall(graph, kind, std::move(setting)));
  for (TensorId id = first_new; id < graph.tensor_count(); ++id) {
    if (graph.info(id).role == Role::Weight) refuse("{} has weights, so a term cannot add it", kind.name);
  }
  return results;
}

Tensors stand_ins(Graph& graph, std::size_t count) {
  Tensors inputs;
  while (inputs.size() < count) inputs.push_back(graph.input("", {DType::Float32, {1, 1}}));
  return inputs;
}

/// Of an element-wise op, which is a map or runs as one. Empty for other ops.
std::string formula_text(const Op& op, std::size_t inputs) {
  if (const MapResults* results = map_results(op))
    return results->size() == 1 ? to_string(results->front().formula) : "";
  if (op.name() != "gelu") return "";
  Graph scratch;
  op.decompose(stand_ins(scratch, inputs));
  return formula_text(*scratch.nodes().back().op, inputs);
}

/// An element-wise op matches by its formula, so that `relu` is not taken for a capped one.
std::function<bool(const Op&)> built_in_test(const LayerKind& kind, const Term& term) {
  const std::size_t inputs = term.operands.size();
  std::string formula;
  try {
    Graph scratch;
    build_built_in(kind, term, stand_ins(scratch, inputs));
    if (scratch.nodes().size() == 1) formula = formula_text(*scratch.nodes().front().op, inputs);
  } catch (const InputError&) {
    if (!term.parameters.empty()) throw;  // Otherwise the op is not element-wise, and needs other inputs.
  }
  if (!formula.empty()) return [=](const Op& op) { return formula_text(op, inputs) == formula; };
  if (!term.parameters.empty()) refuse("a pattern cannot test the arguments of {}", kind.name);
  return [name = kind.name](const Op& op) { return op.name() == name; };
}

Pattern pattern_of(const PackageDefinition& package, const Term& term) {
  if (!term.is_op) return term.name.c_str();
  std::vector<Pattern> operands;
  for (const Term& operand : term.operands) operands.push_back(pattern_of(package, operand));
  if (const OpDefinition* own = own_op(package, term)) {
    const package::Parameters parameters = own->with_defaults(term.parameters);
    return Pattern([=](const Op& op) { return is_package_op(op, *own, parameters); }, operands);
  }
  const LayerKind& kind = built_in_kind(package, term);
  const bool commutes =
      operands.size() == 2 && (kind.name == info_of(Fn::Add).name || kind.name == info_of(Fn::Mul).name);
  return Pattern(built_in_test(kind, term), operands,
                 commutes ? Pattern::Operands::EitherOrder : Pattern::Operands::InOrder);
}

/// A layout op changes no value, so it stands for its operand.
Term without_layout_ops(Term term, std::vector<std::string>& found) {
  for (Term& operand : term.operands) operand = without_layout_ops(operand, found);
  if (!term.is_op || !is_layout_op(term.name)) return term;
  if (term.operands.empty()) refuse("{} has no operand", term.name);
  if (std::ranges::count(found, term.name) == 0) found.push_back(term.name);
  return term.operands.front();
}

std::string text_of(const Term& term) {
  if (!term.is_op) return term.name;
  std::vector<std::string> parts;
  for (const Term& operand : term.operands) parts.push_back(text_of(operand));
  for (const auto& [key, value] : term.parameters) parts.push_back(fmt::format("{}={}", key, value));
  return fmt::format("{}({})", term.name, join(parts));
}

void collect_names(const Term& term, std::vector<std::string>& names) {
  if (!term.is_op) names.push_back(term.name);
  for (const Term& operand : term.operands) collect_names(operand, names);
}

}  // namespace

Tensors build_term(const PackageDefinition& package, const Term& term, const NamedOperands& tensors,
                   const package::Parameters& inherited) {
  if (!term.is_op) return {tensors.at(term.name)};
  Tensors inputs;
  for (const Term& operand : term.operands)
    inputs.push_back(build_term(package, operand, tensors, inherited).front());
  const OpDefinition* own = own_op(package, term);
  if (own == nullptr) return build_built_in(built_in_kind(package, term), term, inputs);
  package::Parameters parameters = term.parameters;
  for (const auto& parameter : own->description->parameters) {
    if (inherited.contains(parameter.first))
      parameters.emplace(parameter.first, inherited.at(parameter.first));
  }
  return add_package_op(*own, inputs, own->with_defaults(parameters));
}

void check_term(const PackageDefinition& package, const Term& term, const std::vector<std::string>& names) {
  for (const Term& operand : term.operands) check_term(package, operand, names);
  if (!term.is_op) {
    if (std::ranges::count(names, term.name) == 0) refuse_unknown("tensor", term.name, names);
  } else if (const OpDefinition* own = own_op(package, term)) {
    if (term.operands.size() != own->input_count())
      refuse("{} takes {} inputs, not {}", own->name, own->input_count(), term.operands.size());
    own->with_defaults(term.parameters);
  } else {
    built_in_kind(package, term);
  }
}

std::optional<Rule> make_rule(const PackageDefinition& package, const package::RuleDescription& description,
                              std::vector<std::string>& warnings) {
  const std::string place = to_string(description.source);
  std::vector<std::string> layout_ops;
  const Term pattern = without_layout_ops(description.pattern, layout_ops);
  const Term replacement = without_layout_ops(description.replacement, layout_ops);
  if (description.uses_def_opt) warnings.push_back(place + ": " + def_opt_advice());
  for (const std::string& op : layout_ops) warnings.push_back(place + ": " + layout_op_advice(op));
  if (!layout_ops.empty() && (!pattern.is_op || text_of(pattern) == text_of(replacement)))
    return std::nullopt;
  if (!pattern.is_op) refuse("a pattern must be an Op(...)");

  std::vector<std::string> names;
  collect_names(pattern, names);
  check_term(package, pattern, names);
  check_term(package, replacement, names);
  const auto holds = [&description, names, place](const Match& match) {
    package::Matched types;
    for (const std::string& name : names) types[name] = to_package(match[name].type());
    return call_package("the constraint at " + place, [&] { return description.constraint(types); });
  };
  const auto replace = [&package, names, replacement](const Match& match) {
    NamedOperands tensors;
    for (const std::string& name : names) tensors[name] = match[name];
    return build_term(package, replacement, tensors);
  };
  return Rule{fmt::format("{} to {}, at {}", text_of(pattern), text_of(replacement), place),
              (description.flags & package::AFTER_AUTODIFF) != 0 ? RuleStage::Fuse : RuleStage::Recognise,
              description.priority,
              pattern_of(package, pattern),
              holds,
              replace,
              package.name};
}

}  // namespace tilesim::kernels
