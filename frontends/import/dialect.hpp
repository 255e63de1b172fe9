#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "frontends/import/source_graph.hpp"
#include "frontends/load_options.hpp"

namespace tilesim::frontends {

class NodeCall;

/// How one of a framework's ops becomes graph nodes.
struct OpRule {
  /// What decides whether the results are known when compiling.
  enum class Depends { OnInputs, OnShapes, OnRun };

  graph::Tensor (*one)(NodeCall&) = nullptr;
  graph::Tensors (*many)(NodeCall&) = nullptr;
  Depends depends = Depends::OnInputs;
};

/// What an importer knows of its framework.
struct Dialect {
  std::string name;
  std::map<std::string, OpRule> rules;
  /// The ops that the reader turns into inputs, constants, weights and aliases.
  std::set<std::string> source_ops;
  /// Attributes that have no bearing on any op's results.
  std::set<std::string> inert_attributes;
  /// What to do about an unsupported op, or nothing.
  std::string (*advice)(const std::string& op) = nullptr;

  /// `ops` are names with spaces between them.
  void add(std::string_view ops, decltype(OpRule::one) build, OpRule::Depends depends = {});
  void add(std::string_view ops, decltype(OpRule::many) build, OpRule::Depends depends = {});
  /// Null if the op is not supported. "Package::Name" is looked for among the layer kinds.
  const OpRule* find(const std::string& op) const;
  std::set<std::string> supported_ops() const;
};

/// Imports what the fetches and the loss need, or else the graph's outputs.
compiler::Model import_model(const SourceGraph& source, const Dialect& dialect, const LoadOptions& options);

}  // namespace tilesim::frontends
