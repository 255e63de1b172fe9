#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/yaml/document.hpp"

namespace tilesim::frontends {

/// The `$names` that a part of a model file sees: its own, then those of the scope around it.
class Scope {
 public:
  Scope() = default;
  Scope inner() const;

  void define(const std::string& name, Field value);

  /// Defines the `declared` parameters in order. Each takes its value from `given`, whose values are final,
  /// or else from its default. `owner` is named if one without a default is not given.
  void define_parameters(const Field& declared, const std::vector<Field>& given, const std::string& owner);

  /// The value with every expression in it replaced by its result.
  Field evaluate(const Field& value) const;

  /// Counts the work of reading `value` once more, and refuses at `user` a model that expands too far.
  void charge(const Field& value, const Field& user, int depth = 0) const;

 private:
  const Field& lookup(const std::string& name) const;
  Field evaluate_text(const Field& value) const;

  const Scope* outer_ = nullptr;
  std::map<std::string, Field> values_;
  /// Shared by all scopes of a model, because lists of parameters can grow exponentially.
  std::shared_ptr<Index> values_made_ = std::make_shared<Index>(0);
};

}  // namespace tilesim::frontends
