#include "frontends/yaml/scope.hpp"

#include <algorithm>

#include "base/suggest.hpp"
#include "frontends/yaml/expression.hpp"

namespace tilesim::frontends {
namespace {

/// The name, if the text is nothing but `$name` or `${name}`.
std::string sole_reference(std::string_view text) {
  if (!text.starts_with('$')) return {};
  const bool braced = text.starts_with("${") && text.ends_with('}');
  const std::string_view name = braced ? text.substr(2, text.size() - 3) : text.substr(1);
  return is_identifier(name) ? std::string(name) : std::string();
}

}  // namespace

Scope Scope::inner() const {
  Scope scope;
  scope.outer_ = this;
  scope.values_made_ = values_made_;
  return scope;
}

void Scope::define(const std::string& name, Field value) {
  if (!is_identifier(name))
    value.reject(fmt::format("the name '{}' may hold only letters, digits and _", name));
  values_[name] = std::move(value);
}

void Scope::define_parameters(const Field& declared, const std::vector<Field>& given,
                              const std::string& owner) {
  constexpr std::size_t kMostParameters = 256;
  constexpr Index kMostParameterValues = 200'000;
  if (declared.entries().size() > kMostParameters)
    declared.reject(fmt::format("there may be at most {}", kMostParameters));
  std::vector<std::string> names;
  for (const Field& parameter : declared.entries()) names.push_back(parameter.key);
  for (const Field& value : given) {
    if (declared.find(value.key) != nullptr) continue;
    at_place(value.place, [&] { refuse_unknown("parameter", value.key, names); });
  }
  const Index made_before = *values_made_;
  for (const Field& parameter : declared.entries()) {
    const auto value = std::ranges::find(given, parameter.key, &Field::key);
    if (value == given.end() && parameter.is_null())
      refuse("{} needs a value for '{}'", owner, parameter.key);
    define(parameter.key, value != given.end() ? *value : evaluate(parameter));
    if (*values_made_ - made_before > kMostParameterValues)
      parameter.reject(
          fmt::format("the list of parameters expands to more than {} values", kMostParameterValues));
  }
}

const Field& Scope::lookup(const std::string& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) return found->second;
  }
  std::vector<std::string> names;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    for (const auto& entry : scope->values_) names.push_back("$" + entry.first);
  }
  refuse_unknown("parameter", "$" + name, names);
}

void Scope::charge(const Field& value, const Field& user, int depth) const {
  constexpr Index kMostExpandedValues = 3'000'000;
  *values_made_ += value.weight();
  if (*values_made_ > kMostExpandedValues) {
    user.reject(fmt::format("the model expands to more than {} values", kMostExpandedValues));
  }
  if (depth > kDeepestNesting) user.reject(fmt::format("nested deeper than {} levels", kDeepestNesting));
  for (const Field& item : value.items) charge(item, user, depth + 1);
}

Field Scope::evaluate_text(const Field& value) const {
  Field result = value;
  if (!is_expression(value.text)) return result;
  at_place(value.where(), [&] {
    if (const std::string name = sole_reference(value.text); !name.empty()) {
      result = lookup(name);
    } else {
      result.text =
          evaluate_expression(value.text, [&](const std::string& used) { return lookup(used).word(); });
    }
  });
  result.key = value.key;
  result.place = value.place;
  return result;
}

Field Scope::evaluate(const Field& value) const {
  Field result = value.is_text() ? evaluate_text(value) : Field{value.kind, value.key, {}, {}, value.place};
  charge(result, value);
  for (const Field& item : value.items) result.items.push_back(evaluate(item));
  return result;
}

}  // namespace tilesim::frontends
