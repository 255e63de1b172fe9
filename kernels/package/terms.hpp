#pragma once

#include "graph/rule.hpp"
#include "kernels/package/definition.hpp"

// A package's nested Op(...) terms, as patterns and as nodes.
namespace tilesim::kernels {

using NamedOperands = std::map<std::string, Tensor>;

/// Adds the term's nodes. The package's own ops take the `inherited` parameters that they have.
Tensors build_term(const PackageDefinition& package, const package::Term& term, const NamedOperands& tensors,
                   const package::Parameters& inherited = {});

/// Refuses ops that do not exist, and tensors that are not among `names`.
void check_term(const PackageDefinition& package, const package::Term& term,
                const std::vector<std::string>& names);

/// Adds any warnings. Nothing for a rule that would only have inserted or moved layout ops.
std::optional<Rule> make_rule(const PackageDefinition& package, const package::RuleDescription& description,
                              std::vector<std::string>& warnings);

}  // namespace tilesim::kernels
