#include "sim/migrate/review.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "kernels/package/package.hpp"
#include "sim/migrate/properties.hpp"

namespace tilesim::sim {
namespace {

bool is_rule(const MacroUse& macro) {
  return macro.name->text.starts_with("DEF_OPT") || macro.name->text.starts_with("DEF_PACKAGE_OPTIMIZATION");
}

/// The name and the operands of `Op(...)`; nothing for another expression.
std::vector<Tokens> op_arguments(Tokens term) {
  return term.size() > 1 && term[0].is("Op") ? read_brackets(term.subspan(1), false).items
                                             : std::vector<Tokens>{};
}

class Reviewer {
 public:
  explicit Reviewer(const std::list<Source>& sources) : sources_(sources) {}

  Review review() {
    for (const Source& source : sources_) {
      for (const MacroUse& macro : source.included_macros()) note_properties(source, macro);
      for (const MacroUse& macro : source.macros()) {
        note_properties(source, macro);
        if (is_rule(macro)) check_rule(source, macro);
        if (is_registration(macro)) check_registration(read_registration(source, macro, sources_));
      }
    }
    for (const auto& [op, registrations] : ops_) {
      if (op.empty()) continue;
      check_choices(op, registrations);
      if (!needs_no_properties_.contains(op)) add_properties(op, registrations);
    }
    std::ranges::stable_sort(review_.findings, {},
                             [](const Finding& finding) { return std::tie(finding.file, finding.line); });
    return std::move(review_);
  }

 private:
  void report(const Registration& at, const char* rule, std::string message) {
    review_.findings.push_back({at.source->path(), at.macro->name->line, rule, std::move(message)});
  }

  void note_properties(const Source& source, const MacroUse& macro) {
    if (!macro.name->is("DEF_TENSOR_PROPERTIES") || macro.arguments.empty()) return;
    const std::vector<Tokens> op = op_arguments(macro.arguments[0]);
    if (!op.empty()) needs_no_properties_.insert(op_name(source, op[0]));
  }

  /// An op that a rule always replaces does not outlive the rules.
  void note_replaced_op(const Source& source, const MacroUse& rule) {
    if (rule.arguments.size() < 4) return;
    const auto last = rule.arguments.rbegin();
    const std::vector<Tokens> pattern = op_arguments(last[2]);
    if (pattern.empty() || pattern[0][0].is("FROM_DEFAULT_PACKAGE") || spell(last[1]) != "OK") return;
    std::set<std::string> operands;
    for (std::size_t i = 1; i < pattern.size(); ++i) {
      if (pattern[i].size() != 1 || !operands.insert(pattern[i][0].text).second) return;
    }
    const std::string op = op_name(source, pattern[0]);
    if (std::ranges::none_of(last[0], [&](const Token& token) { return op_name(source, {&token, 1}) == op; }))
      needs_no_properties_.insert(op);
  }

  void check_rule(const Source& source, const MacroUse& rule) {
    const Token& name = *rule.name;
    if (name.text.starts_with("DEF_OPT")) {
      review_.findings.push_back({source.path(), name.line, "def-opt", kernels::def_opt_advice()});
      review_.fixes[source.path()].push_back(
          {name.begin, name.begin + std::string_view("DEF_OPT").size(), "DEF_PACKAGE_OPTIMIZATION"});
    }
    for (const Token& token : Tokens(rule.name, rule.closer)) {
      const std::string text = source.string_value({&token, 1}).value_or("");
      if (kernels::is_layout_op(text))
        review_.findings.push_back(
            {source.path(), token.line, "layout-op-in-rule", kernels::layout_op_advice(text)});
    }
    note_replaced_op(source, rule);
  }

  void check_registration(const Registration& registration) {
    const bool understood = registration.doubt.empty();
    const auto is_generic_output = [](const TensorPromise& tensor) {
      return tensor.is_generic && tensor.is_output;
    };
    if (understood ? std::ranges::any_of(registration.tensors, is_generic_output)
                   : registration.names_generic_type) {
      report(registration, "generic-tensor",
             fmt::format("{} uses the generic Tensor, which as an output means Flat in main memory; state a "
                         "concrete type, "
                         "such as PlainFloatTensor or F16CroutonTensor_TCM",
                         registration.function));
    } else if (!registration.raw_generic_input.empty()) {
      report(
          registration, "generic-tensor",
          fmt::format(
              "{} reads the stored bytes of '{}', whose generic Tensor promises to take any type and layout; "
              "state a concrete type",
              registration.function, registration.raw_generic_input));
    }
    if (!understood) {
      review_.notes.push_back({registration.source->path(), registration.macro->name->line, "",
                               "this registration is not understood: " + registration.doubt});
    }
    ops_[registration.op].push_back(registration);
  }

  void check_choices(const std::string& op, const std::vector<Registration>& registrations) {
    const auto needs_tcm = [](const Registration& one) {
      return std::ranges::count(one.tensors, package::Memory::Tcm, &TensorPromise::memory) > 0;
    };
    if (std::ranges::all_of(registrations, needs_tcm)) {
      report(registrations[0], "few-implementations",
             fmt::format(
                 "every implementation of {} needs the TCM, so it fails where its tensors do not fit; also "
                 "register it for types without _TCM",
                 op));
    } else if (registrations.size() == 1 &&
               std::ranges::count(registrations[0].tensors, package::Layout::Crouton,
                                  &TensorPromise::layout) > 0) {
      report(registrations[0], "few-implementations",
             fmt::format(
                 "{} has one implementation, for Crouton tensors, so flat ones must be converted and padded; "
                 "register every case that it can implement",
                 op));
    }
  }

  void add_properties(const std::string& op, std::vector<Registration> registrations) {
    const Registration first = registrations[0];
    // One whose op is not known may be this op's.
    if (ops_.contains("")) {
      std::ranges::copy_if(ops_.at(""), std::back_inserter(registrations),
                           [&](const Registration& unnamed) { return unnamed.source == first.source; });
    }
    std::string advice;
    try {
      const NewProperties properties = imply_properties(registrations);
      review_.fixes[properties.source->path()].push_back(properties.edit);
      advice = "--fix adds " + properties.text;
    } catch (const InputError& error) {
      advice = fmt::format("--fix writes none, because {}", error.what());
    }
    report(first, "missing-properties",
           fmt::format("{} has no DEF_TENSOR_PROPERTIES, so all its tensors are Flat and in MainMemory; {}",
                       op, advice));
  }

  const std::list<Source>& sources_;
  std::map<std::string, std::vector<Registration>> ops_;
  std::set<std::string> needs_no_properties_;
  Review review_;
};

}  // namespace

Review review_package(const std::list<Source>& sources) { return Reviewer(sources).review(); }

}  // namespace tilesim::sim
